//! Whose keys a Kerberos keytab holds.

use anyhow::{Context, Result};
use bytes::Buf;

/// The first, which is also the one that MIT Kerberos takes from a client's keytab.
pub fn principal(path: &str) -> Result<String> {
    let keytab = std::fs::read(path.trim_start_matches("FILE:"));
    let keytab = keytab.with_context(|| format!("cannot read the keytab {path}"))?;
    first_principal(&keytab).with_context(|| format!("{path} is not a keytab with a key in it"))
}

fn first_principal(keytab: &[u8]) -> Option<String> {
    let mut rest = keytab.strip_prefix(&[5, 2])?;
    // An entry that was removed leaves a hole, whose length is negative.
    while let length @ ..0 = rest.try_get_i32().ok()? {
        rest = rest.get(length.unsigned_abs() as usize..)?;
    }
    let count = rest.try_get_u16().ok()?;
    let mut text = || {
        let length = rest.try_get_u16().ok()?;
        std::str::from_utf8(rest.split_off(..length.into())?).ok()
    };
    let realm = text()?;
    let names: Vec<&str> = (0..count).map(|_| text()).collect::<Option<_>>()?;
    Some(format!("{}@{realm}", names.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_entry_that_is_no_hole_names_the_principal() {
        let keytab = b"\x05\x02\xff\xff\xff\xfe..\0\0\0\x40\0\x02\0\x02EX\0\x03app\0\x01h";
        assert_eq!(first_principal(keytab).as_deref(), Some("app/h@EX"));
        assert!((0..keytab.len()).all(|length| first_principal(&keytab[..length]).is_none()));
    }
}
