//! A webhook receiver on loopback, and what the tests of jobs share.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use askfirst_tests::{Server, Value, eventually, json, within};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::watch;

#[derive(Clone, Debug)]
pub struct Post {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub text: String,
    pub body: Value,
    /// What the receiver answered; `None` if it hung.
    pub status: Option<u16>,
}

impl Post {
    pub fn is(&self, kind: &str, job: &Value) -> bool {
        self.status == Some(200) && self.body["type"] == kind && self.body["job"]["id"] == job["id"]
    }

    /// Its type, or for progress its kind.
    pub fn label(&self) -> &str {
        self.body["progress"]["kind"].as_str().or(self.body["type"].as_str()).unwrap()
    }
}

pub struct Receiver {
    pub url: String,
    posts: watch::Receiver<Vec<Post>>,
}

impl Receiver {
    pub async fn start() -> Self {
        Self::answering(|_, _| Some(200)).await
    }

    /// `answer` sees each post and those before it. Every answer points to `/elsewhere`.
    pub async fn answering(
        answer: impl Fn(&Post, &[Post]) -> Option<u16> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (log, posts) = watch::channel(Vec::new());
        let answer = Arc::new(answer);
        let handle = move |request: hyper::Request<Incoming>| {
            let (log, answer) = (log.clone(), answer.clone());
            async move {
                let mut status = None;
                if let Some(mut post) = read(request).await {
                    log.send_modify(|posts| {
                        status = answer(&post, posts);
                        post.status = status;
                        posts.push(post);
                    });
                }
                let Some(status) = status else { return std::future::pending().await };
                let response = hyper::Response::builder().status(status);
                Ok::<_, Infallible>(
                    response.header("location", "/elsewhere").body(String::new()).unwrap(),
                )
            }
        };
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let service = service_fn(handle.clone());
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        Self { url, posts }
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.borrow().clone()
    }

    pub async fn until(&self, enough: impl Fn(&[Post]) -> bool) -> Vec<Post> {
        let mut posts = self.posts.clone();
        within("posts", posts.wait_for(|posts| enough(posts))).await.unwrap().clone()
    }

    /// The first post, past or future, that is `wanted`.
    pub async fn post(&self, wanted: impl Fn(&Post) -> bool) -> Post {
        self.until(|posts| posts.iter().any(&wanted)).await.into_iter().find(wanted).unwrap()
    }

    /// The job as its `job_completed` has it.
    pub async fn completed(&self, job: &Value) -> Value {
        self.post(|post| post.is("job_completed", job)).await.body["job"].take()
    }

    /// The path at which to answer the job's first request, and that request.
    pub async fn request(&self, job: &Value) -> (String, Value) {
        let asks =
            |post: &Post| post.is("job_progress", job) && post.label() == "permission_requested";
        let mut event = self.post(asks).await.body;
        let request = event["progress"]["request"].take();
        let (session, id) = (text(&event["job"]["sessionId"]), text(&request["id"]));
        (format!("/v1/sessions/{session}/permissions/{id}"), request)
    }

    /// A job for the `direct` runner that reports here.
    pub fn job(&self, server: &Server, prompt: &str) -> Value {
        let mut job = direct_job(server, prompt);
        job["webhook"] = json!({"url": self.url});
        job
    }
}

/// `None` if the sender died in mid-body.
async fn read(request: hyper::Request<Incoming>) -> Option<Post> {
    let (head, body) = request.into_parts();
    let text = String::from_utf8(body.collect().await.ok()?.to_bytes().into()).unwrap();
    let headers = head.headers.iter();
    Some(Post {
        path: head.uri.to_string(),
        headers: headers
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
            .collect(),
        body: serde_json::from_str(&text).unwrap_or_default(),
        text,
        status: None,
    })
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn direct_job(server: &Server, prompt: &str) -> Value {
    let cwd = server.checkout();
    json!({"session": {"cwd": cwd, "runner": "builtin", "model": "direct", "prompt": prompt}})
}

/// `base` with the fields of `extra` put in, at any depth.
pub fn with(mut base: Value, extra: Value) -> Value {
    let (true, Value::Object(fields)) = (base.is_object(), extra.clone()) else { return extra };
    for (name, value) in fields {
        base[&name] = with(base[&name].take(), value);
    }
    base
}

pub async fn submit(server: &Server, job: Value) -> Value {
    server.post("/v1/jobs", job).await.expect(201)["job"].take()
}

pub fn path_of(job: &Value) -> String {
    format!("/v1/jobs/{}", text(&job["id"]))
}

pub async fn current(server: &Server, job: &Value) -> Value {
    server.get(&path_of(job)).await.expect(200)["job"].take()
}

/// Waits until the job's session has `status`.
pub async fn session_becomes(server: &Server, job: &Value, status: &str) {
    let path = format!("/v1/sessions/{}", text(&job["sessionId"]));
    let probe =
        async || (server.get(&path).await.body["session"]["status"] == status).then_some(());
    eventually(status, probe).await;
}
