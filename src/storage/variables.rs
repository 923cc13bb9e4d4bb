//! The environment variables that configure stores.

use std::collections::BTreeMap;
use std::sync::OnceLock;

/// Marks those that the shim has brought from where the application was submitted.
const SUBMITTED_PREFIX: &str = "store.";

static SUBMITTED: OnceLock<BTreeMap<String, String>> = OnceLock::new();

/// Takes the stores' variables from among a task's `${env:…}` values. From now on, they come
/// before this process's own.
pub fn take_submitted_variables(env: &mut BTreeMap<String, String>) {
    let ours = env.extract_if(.., |name, _| name.starts_with(SUBMITTED_PREFIX));
    let ours = ours.map(|(name, value)| (name[SUBMITTED_PREFIX.len()..].into(), value));
    _ = SUBMITTED.set(ours.collect());
}

pub fn of_process() -> BTreeMap<String, String> {
    let own = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut all = BTreeMap::from_iter(own);
    let submitted = SUBMITTED.get().cloned().unwrap_or_default();
    // A supervisor's token is no use with the submitter's keys, and its endpoint or region would win.
    for (name, outranked) in [
        ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"),
        ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"),
        ("AWS_DEFAULT_REGION", "AWS_REGION"),
    ] {
        if submitted.contains_key(name) {
            all.remove(outranked);
        }
    }
    all.extend(submitted);
    all
}

/// An empty one counts as not set.
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Variables {
        Variables(variables.into_iter().filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }
}
