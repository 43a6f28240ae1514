//! JSON as people keep it: with comments, trailing commas, and keys that come twice.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

/// `None` for a file with nothing in it.
pub(crate) fn object(text: &str) -> Result<Option<Object<'_>>, String> {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    match parsed.map_err(|error| error.to_string())?.value {
        None => Ok(None),
        Some(Value::Object(object)) => Ok(Some(object)),
        Some(_) => Err("it is not a JSON object".into()),
    }
}

/// The keys that have a value, in order.
pub(crate) fn entries<'a, 't>(
    object: &'a Object<'t>,
) -> impl Iterator<Item = (&'a str, &'a Value<'t>)> {
    let entries = object.properties.iter().map(|it| (it.name.as_str(), &it.value));
    entries.filter(|(_, value)| !matches!(value, Value::NullKeyword(_)))
}

pub(crate) fn string<'a>(value: &'a Value) -> Option<&'a str> {
    value.as_string_lit().map(|it| &*it.value)
}

pub(crate) fn fault(text: &str, node: &impl Ranged, problem: &str) -> String {
    askfirst_policy::problem_at(text, node.start(), problem)
}
