//! Enums in columns, under their names on the wire.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Fallible;

pub(crate) fn name_of(value: impl Serialize) -> Fallible<String> {
    match serde_json::to_value(value)? {
        serde_json::Value::String(name) => Ok(name),
        other => Err(format!("{other} is not a name").into()),
    }
}

pub(crate) fn from_name<T: DeserializeOwned>(name: String) -> Fallible<T> {
    Ok(serde_json::from_value(name.into())?)
}
