//! The operations that the fake serves, each with those of its parameters that the fake honours. The names are those of
//! GitLab's API description and source. GitLab ignores a parameter that it does not know, so here that
//! fails the test.

use crate::support::github::Call;

const OPERATIONS: [(&str, &str, &str); 18] = [
    ("GET", "user", ""),
    ("GET", "users", "username"),
    ("GET", "personal_access_tokens/self", ""),
    ("GET", "groups/*/members", "page per_page"),
    ("GET", "projects/*", ""),
    ("GET", "projects/*/issues", "state author_id sort page per_page"),
    ("POST", "projects/*/issues", "title description"),
    ("PUT", "projects/*/issues/*", "description"),
    ("GET", "projects/*/merge_requests", "state author_id source_branch sort page per_page"),
    ("POST", "projects/*/merge_requests", "source_branch target_branch title description"),
    ("GET", "projects/*/merge_requests/*", ""),
    (
        "PUT",
        "projects/*/merge_requests/*",
        "title description state_event add_labels remove_labels reviewer_ids squash",
    ),
    ("GET", "projects/*/merge_requests/*/approvals", ""),
    ("PUT", "projects/*/merge_requests/*/merge", "sha squash_commit_message auto_merge merge_when_pipeline_succeeds"),
    ("POST", "projects/*/merge_requests/*/cancel_merge_when_pipeline_succeeds", ""),
    ("GET", "projects/*/merge_requests/*/notes", "sort page per_page"),
    ("POST", "projects/*/merge_requests/*/notes", "body"),
    ("PUT", "projects/*/merge_requests/*/notes/*", "body"),
];

pub fn mismatches(call: &Call, path: &[&str]) -> Vec<String> {
    let fits = |template: &str| {
        template.split('/').count() == path.len()
            && template.split('/').zip(path).all(|(it, part)| it == "*" || it == *part)
    };
    let request = format!("{} {}", call.method, path.join("/"));
    let Some((.., known)) = OPERATIONS.iter().find(|(method, template, _)| call.method == *method && fits(template))
    else {
        return vec![format!("{request} is no operation")];
    };
    let fields = call.body.as_object().into_iter().flatten().map(|(name, _)| name.clone());
    let given = call.url.query_pairs().map(|(name, _)| name.into_owned()).chain(fields);
    given
        .filter(|name| known.split(' ').all(|it| it != name))
        .map(|name| format!("{request}: {name} is no parameter"))
        .collect()
}
