//! Reading server-sent events.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use crate::wait::PATIENCE;

/// An open stream of server-sent events. Dropping it closes the connection.
pub struct EventStream {
    body: Incoming,
    unread: Vec<u8>,
    /// Every frame that has been read.
    pub seen: Vec<Frame>,
}

/// One server-sent event.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// Its `id:` line.
    pub id: Option<String>,
    /// Its `event:` line.
    pub name: Option<String>,
    /// Its data.
    pub data: Value,
}

impl EventStream {
    pub(crate) fn new(body: Incoming) -> Self {
        Self { body, unread: Vec::new(), seen: Vec::new() }
    }

    /// The next frame that has data, or `None` once the stream has ended.
    pub async fn next(&mut self) -> Option<Frame> {
        let frame = tokio::time::timeout(PATIENCE, self.read()).await;
        let frame = frame.unwrap_or_else(|_| panic!("no event came after {:#?}", self.seen))?;
        self.seen.push(frame.clone());
        Some(frame)
    }

    /// Reads on to the first frame whose data is `wanted`.
    pub async fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Frame {
        while let Some(frame) = self.next().await {
            if wanted(&frame.data) {
                return frame;
            }
        }
        panic!("the stream ended after {:#?}", self.seen)
    }

    async fn read(&mut self) -> Option<Frame> {
        loop {
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let block = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                if let Some(frame) = parse(&block) {
                    return Some(frame);
                }
            }
            let chunk = self.body.frame().await?.ok()?;
            self.unread.extend(chunk.into_data().unwrap_or_default());
        }
    }
}

fn parse(block: &str) -> Option<Frame> {
    let field = |name: &str| {
        block.lines().find_map(|line| line.strip_prefix(name)).map(|text| text.trim().to_owned())
    };
    let data = serde_json::from_str(&field("data:")?).unwrap();
    Some(Frame { id: field("id:"), name: field("event:"), data })
}
