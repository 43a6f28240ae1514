//! Signatures as Standard Webhooks specifies them.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const PREFIX: &str = "whsec_";

/// The key that signs every post.
#[derive(Clone)]
pub struct SigningSecret(Hmac<Sha256>);

/// The text is not a signing secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a webhook secret is whsec_ and base64, as from: echo whsec_$(openssl rand -base64 32)")]
pub struct InvalidSecret;

impl SigningSecret {
    /// Writes a key in the form that receivers' libraries read.
    pub fn encode(key: &[u8]) -> String {
        format!("{PREFIX}{}", STANDARD.encode(key))
    }

    /// The value of `webhook-signature`.
    pub(super) fn sign(&self, id: &str, timestamp: u64, body: &str) -> String {
        let mac = self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body);
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    }
}

impl FromStr for SigningSecret {
    type Err = InvalidSecret;

    fn from_str(text: &str) -> Result<Self, InvalidSecret> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let encoded = text.strip_prefix(PREFIX).unwrap_or(text).trim_end_matches('=');
        let key = STANDARD_NO_PAD.decode(encoded).ok().filter(|key| !key.is_empty());
        key.and_then(|key| Hmac::new_from_slice(&key).ok()).map(Self).ok_or(InvalidSecret)
    }
}

impl fmt::Debug for SigningSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningSecret")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_signs_alike_however_it_was_saved() {
        let sign = |text: &str| text.parse().map(|key: SigningSecret| key.sign("id", 1, "{}"));
        let clean = sign(&SigningSecret::encode(b"secret!")).unwrap();
        for text in ["c2VjcmV0IQ==", "whsec_c2VjcmV0IQ", "\u{feff}whsec_c2VjcmV0IQ==\r\n"] {
            assert_eq!(sign(text).unwrap(), clean, "{text:?}");
        }
        assert_eq!([sign("whsec_"), sign("not base64!")], [Err(InvalidSecret), Err(InvalidSecret)]);
    }
}
