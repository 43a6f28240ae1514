//! Signing a phone in. A QR code can be photographed, so it holds a short-lived code, not the token.

use askfirst_session::now_ms;
use askfirst_wire::{Paired, Pairing, PairingCode};
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use qrcodegen::{QrCode, QrCodeEcc};
use subtle::ConstantTimeEq;

use crate::Access;
use crate::access::Role;
use crate::exchange::Exchange;
use crate::refusal::Refusal;
use crate::reply::{Answer, json, ok};
use crate::routing::Route;

const LIFETIME_MS: u64 = 2 * 60 * 1000;

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/v1/pairing", "Make a code that signs one device in", offer)
            .gives_with::<Pairing>(StatusCode::CREATED),
        Route::new(Method::POST, "/v1/pairing/redeem", "Trade a code for the token", redeem)
            .open_to(Role::Anyone)
            .takes::<PairingCode>()
            .gives::<Paired>(),
    ]
}

/// The one code that works, if any. A new one voids it.
#[derive(Default)]
pub(crate) struct Offer(Mutex<Option<Code>>);

#[derive(Clone)]
struct Code {
    /// 122 random bits, so guesses need no limit.
    secret: String,
    expires_at: u64,
}

impl Offer {
    fn renew(&self, now: u64) -> Code {
        let secret = uuid::Uuid::new_v4().simple().to_string();
        self.0.lock().insert(Code { secret, expires_at: now + LIFETIME_MS }).clone()
    }

    /// A wrong guess leaves the code alone, or anyone could keep a phone from signing in.
    fn take(&self, shown: &str, now: u64) -> bool {
        let is_right = |code: &mut Code| bool::from(code.secret.as_bytes().ct_eq(shown.as_bytes()));
        self.0.lock().take_if(is_right).is_some_and(|code| now < code.expires_at)
    }
}

async fn offer(exchange: Exchange) -> Answer {
    let state = &exchange.state;
    let (Some(public), Access::Tokens { .. }) = (&state.config.public_url, &state.config.access)
    else {
        let message = "signing a phone in needs `public_url` in the configuration, and a token";
        return Err(Refusal::new(StatusCode::CONFLICT, "not_public", message));
    };
    let Code { secret, expires_at } = state.pairing.renew(now_ms());
    let url = format!("{}/#pair={secret}", public.origin());
    let qr = QrCode::encode_text(&url, QrCodeEcc::Medium)
        .map_err(|error| Refusal::internal("internal", error))?;
    let row = |y| (0..qr.size()).map(|x| if qr.get_module(x, y) { '1' } else { '0' }).collect();
    let qr = (0..qr.size()).map(row).collect();
    Ok(json(StatusCode::CREATED, &Pairing { url, expires_at, qr }))
}

async fn redeem(mut exchange: Exchange) -> Answer {
    let PairingCode { code } = exchange.json("invalid_request")?;
    match &exchange.state.config.access {
        Access::Tokens { approver, .. } if exchange.state.pairing.take(&code, now_ms()) => {
            ok(&Paired { token: approver.clone() })
        }
        _ => {
            let message = "this sign-in code has been used or has expired; show a new one";
            Err(Refusal::new(StatusCode::FORBIDDEN, "invalid_code", message))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_outlives_wrong_guesses() {
        let offer = Offer::default();
        assert!(!offer.take("", 0));
        let code = offer.renew(0);
        assert!(!offer.take("", 1) && !offer.take(&code.secret[1..], 1));
        assert!(offer.take(&code.secret, code.expires_at - 1));
        assert!(!offer.take(&code.secret, 2));
    }

    #[test]
    fn a_code_is_void_once_it_expires_or_a_new_one_is_made() {
        let offer = Offer::default();
        let (replaced, latest) = (offer.renew(0), offer.renew(0));
        assert!(!offer.take(&replaced.secret, 1));
        assert!(!offer.take(&latest.secret, LIFETIME_MS));
    }
}
