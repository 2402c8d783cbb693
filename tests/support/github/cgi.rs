//! Git over HTTP: checks the token, then hands the request to `git http-backend`.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use url::Url;

use super::state::State;
use super::{Caller, Reply, header, lock};

pub fn serve(
    state: &Mutex<State>,
    caller: Option<Caller>,
    request: &tiny_http::Request,
    url: &Url,
    body: Vec<u8>,
) -> Reply {
    let Some(caller) = caller.filter(|caller| *caller != Caller::App) else {
        return Reply::error(401, "Invalid username or token").with("WWW-Authenticate", r#"Basic realm="GitHub""#);
    };
    let Some(path) = url.path().strip_prefix(lock(state).dialect.repository_path.as_str()) else {
        return Reply::error(404, "Repository not found");
    };
    let pushes = url.as_str().ends_with("git-receive-pack");
    if pushes && !caller.writes() {
        return Reply::error(403, "Write access to repository not granted");
    }
    if pushes {
        lock(state).before_push(&body);
    }
    let mut backend = Command::new("git")
        .arg("http-backend")
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_PROJECT_ROOT", lock(state).directory.path())
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("PATH_INFO", path.trim_start_matches(".git"))
        .env("QUERY_STRING", url.query().unwrap_or_default())
        .env("REQUEST_METHOD", request.method().as_str())
        .env("REMOTE_USER", caller.login())
        .env("CONTENT_TYPE", header(request, "Content-Type").unwrap_or_default())
        .env("HTTP_CONTENT_ENCODING", header(request, "Content-Encoding").unwrap_or_default())
        .env("HTTP_GIT_PROTOCOL", header(request, "Git-Protocol").unwrap_or_default())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = backend.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(&body));
    let output = backend.wait_with_output().unwrap().stdout;
    if pushes {
        lock(state).follow_branches(caller.login());
    }
    parse(&output)
}

fn parse(output: &[u8]) -> Reply {
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let mut reply = Reply { status: 200, headers: Vec::new(), body: output[end + 4..].to_vec() };
    for (name, value) in str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": ")) {
        match name {
            "Status" => reply.status = value[..3].parse().unwrap(),
            _ => reply.headers.push((name.into(), value.into())),
        }
    }
    reply
}
