//! Answers `/healthz` and `/metrics`.

use std::convert::Infallible;
use std::time::Duration;

use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::status::Status;

/// How long a client may hold a connection.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, status: watch::Receiver<Status>, deadline: SignedDuration) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely. Some are free again soon.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let status = status.clone();
        let service = service_fn(move |request: Request<_>| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &status.borrow(), deadline)))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(TIME_LIMIT, connection));
    }
}

fn answer(path: &str, status: &Status, deadline: SignedDuration) -> Response<String> {
    let (code, content_type, body) = match path {
        "/healthz" if status.is_healthy(deadline, Timestamp::now()) => (StatusCode::OK, TEXT, "ok\n".to_owned()),
        "/healthz" => (StatusCode::SERVICE_UNAVAILABLE, TEXT, "a run has passed its deadline\n".to_owned()),
        "/metrics" => (StatusCode::OK, OPEN_METRICS, status.metrics()),
        _ => (StatusCode::NOT_FOUND, TEXT, "try /healthz or /metrics\n".to_owned()),
    };
    Response::builder().status(code).header(CONTENT_TYPE, content_type).body(body).unwrap_or_default()
}
