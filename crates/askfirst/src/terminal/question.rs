//! An agent's questions, and the shape of their answers.

use askfirst_wire::{Input, Operation, PermissionRequest};
use serde::Deserialize;
use serde_json::Value;

/// One of a request's questions.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub question: String,
    #[serde(default)]
    pub options: Vec<Choice>,
    #[serde(default)]
    pub multi_select: bool,
}

/// One of a question's options.
#[derive(Deserialize)]
pub struct Choice {
    pub label: String,
    pub description: Option<String>,
    pub preview: Option<String>,
}

impl Question {
    /// None unless the request is a well-formed question.
    pub fn all_in(request: &PermissionRequest) -> Vec<Self> {
        let questions =
            request.input.get("questions").filter(|_| request.operation == Operation::Question);
        questions.and_then(|questions| Deserialize::deserialize(questions).ok()).unwrap_or_default()
    }

    /// The request's input with one answer for each question.
    pub fn answered(request: &PermissionRequest, questions: &[Self], answers: &[String]) -> Input {
        let by_question = questions
            .iter()
            .zip(answers)
            .map(|(it, answer)| (it.question.clone(), answer.as_str().into()));
        let mut input = (*request.input).clone();
        input.insert("answers".to_owned(), Value::Object(by_question.collect()));
        input
    }
}
