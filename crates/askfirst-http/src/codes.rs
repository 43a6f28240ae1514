//! Secrets that work once, and not for long.

use std::collections::VecDeque;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;

/// The latest `MOST` codes that are unused.
#[derive(Default)]
pub(crate) struct Codes<const MOST: usize, const LIFETIME_MS: u64>(Mutex<VecDeque<Code>>);

#[derive(Clone)]
pub(crate) struct Code {
    /// 122 random bits, so guesses need no limit.
    pub(crate) secret: String,
    pub(crate) expires_at: u64,
}

impl<const MOST: usize, const LIFETIME_MS: u64> Codes<MOST, LIFETIME_MS> {
    pub(crate) fn issue(&self, now: u64) -> Code {
        let secret = uuid::Uuid::new_v4().simple().to_string();
        let code = Code { secret, expires_at: now + LIFETIME_MS };
        let mut codes = self.0.lock();
        codes.push_front(code.clone());
        codes.truncate(MOST);
        code
    }

    /// A wrong guess voids nothing, or anyone could keep others out.
    pub(crate) fn take(&self, shown: &str, now: u64) -> bool {
        let mut codes = self.0.lock();
        let place = codes.iter().position(|it| it.secret.as_bytes().ct_eq(shown.as_bytes()).into());
        place.and_then(|place| codes.remove(place)).is_some_and(|code| now < code.expires_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_outlives_wrong_guesses() {
        let codes = Codes::<2, 10>::default();
        assert!(!codes.take("", 0));
        let code = codes.issue(0);
        assert!(!codes.take("", 1) && !codes.take(&code.secret[1..], 1));
        assert!(codes.take(&code.secret, 9));
        assert!(!codes.take(&code.secret, 9));
    }

    #[test]
    fn a_code_is_void_once_it_expires_or_newer_ones_displace_it() {
        let codes = Codes::<2, 10>::default();
        let [displaced, kept, late] = [0; 3].map(|now| codes.issue(now));
        assert!(!codes.take(&displaced.secret, 1));
        assert!(codes.take(&kept.secret, 1));
        assert!(!codes.take(&late.secret, 10));
    }
}
