//! The OpenAPI document says what the server insists on.

use askfirst_tests::{Machine, json};

#[tokio::test]
async fn a_body_and_the_fields_that_the_server_needs_are_marked_as_required() {
    let document = Machine::new().serve().await.get("/openapi.json").await.expect(200);
    let paths = &document["paths"];
    assert_eq!(paths["/api/settings/general"]["put"]["requestBody"]["required"], true);
    assert_eq!(paths["/api/sessions"]["post"]["requestBody"]["required"], false);

    let schemas = &document["components"]["schemas"];
    assert_eq!(schemas["CreateSessionRequest"]["required"], json!(["cwd"]));
    assert_eq!(schemas["CreateJobRequest"]["required"], json!(["session"]));
    assert_eq!(schemas["Prompt"]["properties"]["text"]["minLength"], 1);
}
