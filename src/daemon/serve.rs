//! Answers `/healthz` and `/metrics`, one request to a connection.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::status::Status;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: u64 = 16 * 1024;

pub async fn serve(listener: TcpListener, status: watch::Receiver<Status>, deadline: SignedDuration) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                drop(tokio::spawn(tokio::time::timeout(PATIENCE, answer(stream, status.clone(), deadline))))
            }
            // Out of file descriptors, most likely. Some are free again soon.
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

async fn answer(
    mut stream: TcpStream,
    status: watch::Receiver<Status>,
    deadline: SignedDuration,
) -> std::io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // Closing with headers unread would reset the connection before the client has the answer.
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (code, body) = match request.split([' ', '?']).nth(1) {
        Some("/healthz") if status.borrow().is_healthy(deadline, Timestamp::now()) => ("200 OK", "ok\n".to_owned()),
        Some("/healthz") => ("503 Service Unavailable", "a run has passed its deadline\n".to_owned()),
        Some("/metrics") => ("200 OK", status.borrow().metrics()),
        _ => ("404 Not Found", "try /healthz or /metrics\n".to_owned()),
    };
    let head = format!(
        "HTTP/1.1 {code}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all((if request.starts_with("HEAD ") { head } else { head + &body }).as_bytes()).await
}
