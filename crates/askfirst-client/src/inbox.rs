//! The inbox's stream of server-sent events.

use askfirst_wire::InboxFrame;
use reqwest::Response;

use crate::ClientError;

/// A snapshot of the inbox, then its changes.
pub struct InboxStream {
    response: Response,
    buffer: Vec<u8>,
    /// How much of the buffer is known to hold no line end.
    scanned: usize,
}

impl InboxStream {
    pub(crate) fn new(response: Response) -> Self {
        Self { response, buffer: Vec::new(), scanned: 0 }
    }

    /// The next frame; `None` once the server has ended the stream. Cancelling the wait loses nothing.
    ///
    /// # Errors
    /// The connection broke, or a frame cannot be read.
    pub async fn next(&mut self) -> Result<Option<InboxFrame>, ClientError> {
        loop {
            while let Some(end) = self.buffer[self.scanned..].iter().position(|byte| *byte == b'\n')
            {
                let line: Vec<u8> = self.buffer.drain(..=self.scanned + end).collect();
                self.scanned = 0;
                if let Some(json) = line.strip_prefix(b"data:") {
                    return Ok(Some(serde_json::from_slice(json)?));
                }
            }
            self.scanned = self.buffer.len();
            match self.response.chunk().await? {
                Some(bytes) => self.buffer.extend_from_slice(&bytes),
                None => return Ok(None),
            }
        }
    }
}
