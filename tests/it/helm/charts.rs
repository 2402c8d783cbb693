//! Local charts that the config lists.

use super::*;

/// `charts/shop` in `prod`, with `prod.yaml` as its one values file.
fn in_prod(defaults: &str, workloads: &[(&str, &str)], values: &str) -> Repo {
    let repo = shop(defaults, workloads);
    repo.write("prod.yaml", values);
    configure(&repo, &[("prod", &["prod.yaml"])]);
    repo
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn only_the_needed_bytes_of_the_values_change() {
    let values = "\u{feff}# größe\r\nresources:\r\n    requests:\r\n        cpu: '1' # peak\r\nreplicas: 2";
    let repo = in_prod("resources: {}\n", &[("web", RESOURCES)], values);
    apply(&repo, &[("web", "2/512Mi")]);
    assert_eq!(repo.read("prod.yaml"), values.replace("'1' # peak", "'2' # peak\r\n        memory: 512Mi"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_missing_values_file_is_created_and_its_flag_given() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    repo.write("my values/common.yaml", SIZED);
    let layers = |own| ["my values/common.yaml", own];
    configure(&repo, &[("prod", &layers("charts/shop/prod.yaml")), ("staging", &layers("charts/shop/staging.yaml"))]);
    apply(&repo, &[("web", "250m/1Gi")]).says(&["-f charts/shop/prod.yaml"]);
    assert_eq!(touched(&repo), ["charts/shop/prod.yaml"]);
    assert_eq!(repo.read("charts/shop/prod.yaml"), "resources:\n  requests:\n    cpu: 250m\n");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn the_charts_own_values_are_edited_only_for_its_sole_user() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    configure(&repo, &[("prod", &[]), ("staging", &[])]);
    let held = apply(&repo, &[("web", "250m/1Gi")]);
    assert!(message(&held, "shared").contains("`resources.requests.cpu: 250m`") && repo.is_clean());

    configure(&repo, &[("prod", &[])]);
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(repo.read("charts/shop/values.yaml"), SIZED.replace("cpu: 1", "cpu: 250m"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_later_shared_layer_wins() {
    let repo = shop("", &[("web", RESOURCES)]);
    repo.write("prod.yaml", "").write("last.yaml", SIZED);
    configure(&repo, &[("prod", &["prod.yaml", "last.yaml"]), ("staging", &["last.yaml"])]);
    assert!(message(&apply(&repo, &[("web", "250m/1Gi")]), "overridden").contains("`last.yaml`"));
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn keys_of_any_shape_are_found() {
    let workloads = [
        ("flat", "{requests: {cpu: {{ .Values.java.cpuRequests | quote }}}}"),
        ("null", "{{ toJson .Values.a.b.workerResources }}"),
        ("unlisted", "{{ toJson .Values.jobResources }}"),
        ("library", "{{ toJson (index .Values.containers \"main\").resources }}"),
        ("listed", "{{ toJson (first .Values.sidecars).resources }}"),
    ];
    let workloads = workloads.map(|(name, resources)| (format!("a-{name}"), resources));
    let workloads = workloads.each_ref().map(|(name, resources)| (name.as_str(), *resources));
    let values = "containers: {main: {image: app}}\nsidecars:\n- resources: {}\n";
    let repo = in_prod("java: {cpuRequests: 1}\na: {b: {workerResources: }}\n", &workloads, values);
    let applied = apply(&repo, &workloads.map(|(name, _)| (name, "2/-")));
    assert_eq!(changes(&applied).len(), workloads.len(), "{applied:?}");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_list_is_not_copied_from_the_chart() {
    let resources = "{{ toJson (first .Values.sidecars).resources }}";
    let repo = in_prod("sidecars: [{resources: {requests: {cpu: 1}}}]\n", &[("web", resources)], "");
    assert!(message(&apply(&repo, &[("web", "2/-")]), "shared").contains("`sidecars` is not in this app's own values"));
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_preset_is_restated_whole() {
    let repo = in_prod("resources: {}\n", &[("web", PRESET)], "");
    assert_eq!(changes(&apply(&repo, &[("web", "250m/1Gi")])), ["web requests.cpu 250m"]);
    let whole = "resources:\n  requests:\n    cpu: 250m\n    ephemeral-storage: 50Mi\n    memory: 1Gi\n  limits:\n    memory: 4Gi\n";
    assert_eq!(repo.read("prod.yaml"), whole);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_container_that_falls_back_on_a_key_keeps_its_size() {
    let fallback = "{{ toJson (default .Values.resources .Values.jobs.resources) }}";
    let repo = in_prod("jobs: {resources: {}}\n", &[("web", RESOURCES), ("jobs", fallback)], SIZED);
    assert_eq!(changes(&apply(&repo, &[("web", "250m/1Gi")])), ["web requests.cpu 250m"]);
    assert!(
        repo.read("prod.yaml").contains("jobs:\n  resources:\n    requests:\n      cpu: \"1\"\n      memory: 1Gi\n")
    );
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_shared_key_rises_for_one_and_falls_only_for_all() {
    let repo = in_prod("", &[("web", RESOURCES), ("jobs", RESOURCES)], SIZED);
    let applied = apply(&repo, &[("web", "250m/2Gi")]);
    assert_eq!(changes(&applied), ["jobs requests.memory 2Gi", "web requests.memory 2Gi"]);
    applied.says(&["`requests.cpu` stays 1 where 250m is recommended", "shared-key"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn what_the_chart_hard_codes_is_explained_and_the_rest_sized() {
    let resources = "{requests: {cpu: 1, memory: {{ .Values.memory }}}}";
    let repo = in_prod("memory: 1Gi\nresources: {}\n", &[("web", resources)], "");
    let applied = apply(&repo, &[("web", "250m/2Gi")]);
    assert_eq!(changes(&applied), ["web requests.memory 2Gi"]);
    assert!(message(&applied, "no-setting").contains("250m"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn subcharts_are_sized_from_the_parent() {
    let repo = in_prod("", &[], "");
    let dependencies = "dependencies:\n- {name: lib, version: 1.0.0, repository: 'file://../lib', alias: cache}\n\
                        - {name: db, version: 1.0.0, repository: 'https://charts.invalid'}\n";
    repo.write("charts/shop/Chart.yaml", &(repo.read("charts/shop/Chart.yaml") + dependencies));
    write_chart(&repo, "charts/lib", SIZED, &[("cache", RESOURCES)]);
    write_chart(&repo, "source/db", "resources: {}\n", &[("db", RESOURCES)]);
    super::registry::helm(&repo, &["package", "source/db", "--destination", "charts/shop/charts"]);
    apply(&repo, &[("cache", "2/1Gi"), ("db", "3/-")]);
    let sized = |name, cpu| format!("{name}:\n  resources:\n    requests:\n      cpu: \"{cpu}\"\n");
    assert_eq!(repo.read("prod.yaml"), sized("cache", 2) + &sized("db", 3));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn what_is_random_or_a_checksum_does_not_stop_a_proof() {
    let repo = in_prod("", &[("web", RESOURCES)], SIZED);
    let checksum = "metadata:\n  annotations: {checksum/values: '{{ toYaml .Values | sha256sum }}'}\n";
    repo.write("charts/shop/templates/web.yaml", &template("web", RESOURCES).replace("metadata:\n", checksum));
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n\
                  stringData: {password: '{{ randAlpha 9 }}'}\n";
    let shuffled = "{{ range splitList \"\" (shuffle \"abcdefgh\") }}\n---\n\
                    {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}}, data: { {{ . }}: x}}\n{{ end }}";
    repo.write("charts/shop/templates/secret.yaml", secret).write("charts/shop/templates/maps.yaml", shuffled);
    let applied = apply(&repo, &[("web", "1/512Mi")]).says(&["checksum/values"]);
    assert_eq!(changes(&applied), ["web requests.memory 512Mi"]);
    assert!(!applied.codes().contains(&"caution".to_owned()));
}

/// `web` with this template text as its one argument.
fn with_flag(flag: &str, values: &str) -> Repo {
    in_prod("", &[("web", &format!("{RESOURCES}\n        args: ['{flag}']"))], values)
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_flag_that_repeats_a_size_is_a_caution() {
    let applied = apply(&with_flag("--cpus={{ .Values.resources.requests.cpu }}", SIZED), &[("web", "2/1Gi")]);
    assert_eq!(changes(&applied), ["web requests.cpu 2"]);
    assert!(message(&applied, "caution").contains("containers.0.args.0 of Deployment web"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn what_else_a_chart_derives_stops_only_that_resource() {
    let repo = with_flag("--workers={{ mul .Values.resources.requests.cpu 8 }}", SIZED);
    let applied = apply(&repo, &[("web", "250m/2Gi")]);
    assert_eq!(changes(&applied), ["web requests.memory 2Gi"]);
    assert!(message(&applied, "unverified").ends_with("of Deployment web. Recommended: app requests.cpu 250m."));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_heap_that_the_chart_computes_is_a_share() {
    let values = "resources: {requests: {cpu: 1, memory: 4Gi}, limits: {memory: 8Gi}}\n";
    let heap = |side| format!(r#"-Xmx{{{{ mul (trimSuffix "Gi" .Values.resources.{side}.memory) 128 }}}}m"#);
    for (flag, target, memory) in [
        (heap("requests"), "2/6Gi", None),
        (heap("limits"), "2/2Gi", None),
        (heap("limits"), "2/6Gi", Some("web requests.memory 6Gi")),
        ("-Xmx1g".to_owned(), "2/2Gi", Some("web requests.memory 2Gi")),
    ] {
        let applied = apply(&with_flag(&flag, values), &[("web", target)]);
        assert_eq!(changes(&applied), Vec::from_iter(["web requests.cpu 2"].into_iter().chain(memory)), "{flag}");
        assert!(memory.is_some() || message(&applied, "heap").contains("computes the heap"));
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_schema_is_checked_beside_a_reference_and_in_a_packaged_dependency() {
    let whole_cores = json!({"properties": {"requests": {"properties": {"cpu": {"type": "integer"}}}}});
    let closed = json!({"properties": {"resources": whole_cores}});
    let open = json!({"properties": {"resources": whole_cores, "other": {"$ref": "other.json"}}});
    for (schema, is_packaged) in [(&closed, true), (&open, true), (&open, false)] {
        let repo = in_prod("", &[], "");
        let directory = if is_packaged { "source/db" } else { "charts/shop/charts/db" };
        write_chart(&repo, directory, SIZED, &[("db", RESOURCES)]);
        repo.write(&format!("{directory}/values.schema.json"), &schema.to_string());
        if is_packaged {
            super::registry::helm(&repo, &["package", directory, "--destination", "charts/shop/charts"]);
        }
        let applied = apply(&repo, &[("db", "250m/2Gi")]);
        assert_eq!(changes(&applied), ["db requests.memory 2Gi"], "{schema}");
        assert!(message(&applied, "unverified").contains("schema"), "{applied:?}");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_key_that_also_sizes_a_hook_may_rise_but_not_fall() {
    let repo = in_prod("", &[("web", RESOURCES)], SIZED);
    for (name, hook) in [("migrate", "pre-upgrade"), ("probe", "test")] {
        let annotated = format!("metadata:\n  annotations: {{helm.sh/hook: {hook}}}\n");
        let job = template(name, RESOURCES).replace("apps/v1\nkind: Deployment", "batch/v1\nkind: Job");
        repo.write(&format!("charts/shop/templates/{name}.yaml"), &job.replace("metadata:\n", &annotated));
    }
    let applied = apply(&repo, &[("web", "2/512Mi")]).says(&["also sizes `app` of Job `migrate`, and"]);
    assert_eq!(changes(&applied), ["web requests.cpu 2"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_job_holds_a_shared_key_unless_each_sync_makes_it_anew() {
    let both = ["web requests.cpu 2", "migrate requests.cpu 2"];
    for (annotations, expected) in [("{}", &both[..0]), ("{argocd.argoproj.io/hook: PreSync}", &both[..])] {
        let repo = in_prod("", &[("web", RESOURCES)], SIZED);
        let job = template("migrate", RESOURCES).replace("apps/v1\nkind: Deployment", "batch/v1\nkind: Job");
        let annotated = format!("metadata:\n  annotations: {annotations}\n");
        repo.write("charts/shop/templates/migrate.yaml", &job.replace("metadata:\n", &annotated));
        assert_eq!(changes(&apply(&repo, &[("web", "2/512Mi")])), expected);
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_key_that_refuses_a_marker_does_not_hide_the_others() {
    let repo = in_prod("cacheMemory: 64\n", &[("web", RESOURCES)], SIZED);
    repo.write(
        "charts/shop/templates/check.yaml",
        "{{ if kindIs \"string\" .Values.cacheMemory }}{{ fail \"no\" }}{{ end }}",
    );
    assert_eq!(changes(&apply(&repo, &[("web", "2/1Gi")])), ["web requests.cpu 2"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_search_that_gives_up_says_so() {
    let numbers = Vec::from_iter((0..16).map(|index| format!("cpu{index}: 1"))).join(", ");
    let repo = in_prod(&format!("z: {{{numbers}}}\n"), &[("web", "{requests: {cpu: 1}}")], "");
    let check = "{{ range .Values.z }}{{ if kindIs \"string\" . }}{{ fail \"no\" }}{{ end }}{{ end }}";
    repo.write("charts/shop/templates/check.yaml", check);
    assert!(
        message(&run(&repo, "plan", &[("web", "2/-")]).exits(0), "no-setting").contains("stopped after 24 renders")
    );
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_broken_chart_is_an_error_that_names_the_file() {
    let repo = in_prod("", &[("web", "{{ .Values.missing.key }}")], "");
    assert!(message(&run(&repo, "plan", &[("web", "2/-")]).exits(1), "render-failed").contains("templates/web.yaml"));
}

#[test]
fn input_past_a_limit_never_reaches_helm() {
    for file in ["prod.yaml", "charts/shop/values.yaml"] {
        let repo = in_prod("", &[("web", RESOURCES)], "");
        repo.write(file, &format!("a: {}", "[".repeat(1000)));
        let cause = message(&run(&repo, "plan", &[("web", "2/-")]).exits(1), "render-failed");
        assert!(cause.contains(file) && cause.contains("nesting"), "{cause}");
    }
}

#[test]
fn without_helm_the_error_says_to_install_it() {
    let repo = in_prod("", &[("web", RESOURCES)], "");
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "2/-")])]);
    Run::of(repo.command(&["plan", "--snapshot", &snapshot]).env("PATH", "")).exits(1).says(&["install `helm`"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn explain_names_the_line_of_each_value() {
    let repo = in_prod(SIZED, &[("web", RESOURCES)], "# prod\nresources: {requests: {cpu: 2}}\n");
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "3/2Gi")])]);
    repo.run(&["explain", "prod/web", "--snapshot", &snapshot])
        .exits(0)
        .says(&["prod.yaml:2", "charts/shop/values.yaml:4"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_inherited_value_follows_its_source_until_a_person_edits_it() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    configure(&repo, &[("prod", &["prod.yaml"]), ("preview", &["preview.yaml"])]);
    repo.write(
        ".rightsizer.yaml",
        &repo.read(".rightsizer.yaml").replace("\"preview\":{", "\"preview\":{\"inherit\":\"prod\","),
    );
    apply(&repo, &[("web", "2/1Gi")]);
    apply(&repo, &[("web", "3/1Gi")]);
    let inherited = repo.read("preview.yaml");
    assert_eq!(inherited, "resources:\n  requests:\n    cpu: \"3\" # rightsizer: inherited 3\n");

    repo.write("preview.yaml", &inherited.replace("\"3\"", "100m"));
    apply(&repo, &[("web", "4/1Gi")]);
    assert_eq!(touched(&repo), ["prod.yaml"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn sizes_stay_in_an_earlier_file_unless_other_environments_may_read_it() {
    for (earlier, stray, edited) in [
        ("prod/values.yaml", None, "prod/values.yaml"),
        ("prod/values.yaml", Some("prod/us.yaml"), "prod/eu.yaml"),
        ("prod/common.yaml", None, "prod/eu.yaml"),
        ("values.yaml", None, "prod/eu.yaml"),
    ] {
        let repo = shop("resources: {}\n", &[("web", RESOURCES)]);
        repo.write(earlier, SIZED).write("prod/eu.yaml", "tag: v1\n").write(stray.unwrap_or("notes.txt"), "tag: v2\n");
        configure(&repo, &[("prod", &[earlier, "prod/eu.yaml"])]);
        apply(&repo, &[("web", "250m/512Mi")]);
        assert_eq!(touched(&repo), [edited], "{earlier} beside {stray:?}");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_generated_or_encrypted_values_file_is_not_edited() {
    for last in ["# Written by CI. Do not edit.\ntag: v1\n", "password: ENC[x]\nsops: {mac: signed}\n"] {
        let repo = in_prod(SIZED, &[("web", RESOURCES)], "replicas: 2\n");
        repo.write("last.yaml", last);
        configure(&repo, &[("prod", &["prod.yaml", "last.yaml"])]);
        apply(&repo, &[("web", "250m/1Gi")]);
        assert_eq!(touched(&repo), ["prod.yaml"]);
        configure(&repo, &[("prod", &["last.yaml"])]);
        assert!(message(&apply(&repo, &[("web", "250m/1Gi")]), "unwritable").contains("last.yaml is "));
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_key_is_found_that_the_values_give_no_sign_of() {
    for (defaults, resources) in [
        ("resources: []\n", "{{ toJson (.Values.resources | default dict) }}"),
        ("web: {port: 80}\n", "{{ with .Values.web }}{{ toJson (.resources | default dict) }}{{ end }}"),
        ("apps: {my.web: {port: 80}}\n", r#"{{ toJson (index .Values.apps "my.web" "resources" | default dict) }}"#),
    ] {
        let repo = in_prod(defaults, &[("web", resources)], "");
        assert_eq!(changes(&apply(&repo, &[("web", "250m/-")])), ["web requests.cpu 250m"], "{defaults}");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_unsized_container_that_falls_back_on_the_key_shares_it() {
    let fallback = "{{ toJson (default .Values.resources .Values.jobs.resources) }}";
    let repo = in_prod("resources: {}\njobs: {resources: {}}\n", &[("web", RESOURCES), ("jobs", fallback)], "");
    let applied = apply(&repo, &[("web", "250m/-")]);
    assert_eq!(changes(&applied), ["jobs requests.cpu 250m", "web requests.cpu 250m"]);
    assert!(message(&applied, "shared").contains("also sizes"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_chart_that_needs_the_cluster_to_render_is_not_a_broken_one() {
    let repo = in_prod(SIZED, &[("web", RESOURCES)], "{}");
    let helper = |value: &str| format!("{{{{ define \"key\" }}}}\n{{{{ {value}.data.key }}}}{{{{ end }}}}");
    repo.write("charts/shop/templates/key.yaml", "# {{ include \"key\" . }}");
    repo.write("charts/shop/templates/_key.tpl", &helper(r#"(lookup "v1" "Secret" "prod" "key")"#));
    run(&repo, "plan", &[("web", "2/1Gi")]).exits(0).says(&["`lookup` finds on the cluster, at templates/_key.tpl:2"]);
    repo.write("charts/shop/templates/_key.tpl", &helper(".Values.gone"));
    run(&repo, "plan", &[("web", "2/1Gi")]).exits(1).says(&["render-failed"]);
    repo.write("charts/shop/templates/key.yaml", r#"# {{ index (lookup "v1" "Service" "prod" "db").ports 0 }}"#);
    run(&repo, "plan", &[("web", "2/1Gi")]).exits(0).says(&["`lookup` finds on the cluster, at templates/key.yaml:1"]);
}
