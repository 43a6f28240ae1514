//! Both interfaces and the page, mounted inside an axum app.

use std::sync::Arc;

use askfirst_http::{Access, HttpConfig, HttpService};
use askfirst_session::{Gateway, GatewayConfig, MemoryStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = Arc::new(MemoryStore::default());
    let gateway = Gateway::new(GatewayConfig::default(), store.clone());
    let token = uuid::Uuid::new_v4().to_string();
    let access =
        Access::Tokens { approver: token.clone(), agent: uuid::Uuid::new_v4().to_string() };

    let app = axum::Router::new()
        .route("/hello", axum::routing::get(async || "Your own route"))
        .fallback_service(HttpService::new(gateway, HttpConfig::new(access, store)));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, app).into_future());

    for (path, expected) in [("/hello", "Your own route"), ("/v1/inbox", r#""total":0"#)] {
        let (mut client, mut answer) = (TcpStream::connect(address).await?, String::new());
        let head = format!("Host: {address}\r\nAuthorization: Bearer {token}");
        client.write_all(format!("GET {path} HTTP/1.0\r\n{head}\r\n\r\n").as_bytes()).await?;
        client.read_to_string(&mut answer).await?;
        assert!(answer.contains(expected), "{answer}");
    }
    Ok(())
}
