//! An agent's models. The protocol lists them as an option of the session, and once did so apart.

use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Models {
    /// Empty if the agent does not say.
    pub current: String,
    /// The id of the option that chooses the model.
    option: Option<Value>,
}

impl Models {
    /// From the answer that opened a session; with the list for clients.
    pub fn read(answer: &Value) -> (Self, Vec<Value>) {
        let option = list(&answer["configOptions"]).find(|option| option["category"] == "model");
        let (current, choices, id) = match option {
            Some(option) => (&option["currentValue"], &option["options"], "value"),
            None => (
                &answer["models"]["currentModelId"],
                &answer["models"]["availableModels"],
                "modelId",
            ),
        };
        // A choice may be a group of choices.
        let offered = list(choices).flat_map(|choice| list(&choice["options"]).chain([choice]));
        let offered = offered.filter_map(|choice| {
            Some(json!({"value": choice.get(id)?, "displayName": choice["name"]}))
        });
        let current = current.as_str().unwrap_or_default().to_owned();
        (Self { current, option: option.map(|option| option["id"].clone()) }, offered.collect())
    }

    /// The request that makes `model` the current one, unless it is.
    pub fn change_to(&self, model: &str, session: &str) -> Option<(&'static str, Value)> {
        (model != self.current).then(|| match &self.option {
            Some(id) => (
                "session/set_config_option",
                json!({"sessionId": session, "configId": id, "value": model}),
            ),
            None => ("session/set_model", json!({"sessionId": session, "modelId": model})),
        })
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
