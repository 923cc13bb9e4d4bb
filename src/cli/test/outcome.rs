//! What a step of a case causes, or is expected to.

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Each stream's name and record.
    pub records: Vec<(String, String)>,
    pub rejected: Option<Rejection>,
}

#[derive(Clone, Debug)]
pub struct Rejection {
    pub stream: String,
    /// A case may give any part of it, or none.
    pub reason: String,
}

impl Outcome {
    /// Order only ever counts within one stream.
    pub fn is_like(&self, expected: &Outcome, ordered: bool) -> bool {
        let comparable = |outcome: &Outcome| {
            let records = outcome.records.iter();
            let mut records: Vec<_> =
                records.map(|(s, record)| (s.to_lowercase(), record.clone())).collect();
            match ordered {
                true => records.sort_by(|a, b| a.0.cmp(&b.0)),
                false => records.sort(),
            }
            records
        };
        let rejects_alike = match (&self.rejected, &expected.rejected) {
            (Some(own), Some(expected)) => own.reason.contains(&expected.reason),
            (own, expected) => own.is_some() == expected.is_some(),
        };
        rejects_alike && comparable(self) == comparable(expected)
    }

    /// Says no more of a reject's reason than `expected` does, as long as that is still true.
    pub fn in_place_of(mut self, expected: &Outcome) -> Outcome {
        let part = expected.rejected.as_ref().map_or("", |it| &it.reason);
        if let Some(own) = self.rejected.as_mut().filter(|own| own.reason.contains(part)) {
            own.reason = part.into();
        }
        self
    }

    /// Both, for a failure's message.
    pub fn beside(&self, expected: &Outcome) -> String {
        let show = |outcome: &Outcome| match outcome.lines().join("\n    ") {
            lines if lines.is_empty() => "(nothing)".into(),
            lines => lines,
        };
        format!("  expected:\n    {}\n  actual:\n    {}", show(expected), show(self))
    }

    /// As a case's file has it.
    pub fn lines(&self) -> Vec<String> {
        let rejection = |Rejection { stream, reason }: &Rejection| match reason.as_str() {
            "" => format!("! {stream}"),
            _ => format!("! {stream}: {reason}"),
        };
        let records = self.records.iter().map(|(stream, record)| format!("< {stream} {record}"));
        self.rejected.iter().map(rejection).chain(records).collect()
    }
}
