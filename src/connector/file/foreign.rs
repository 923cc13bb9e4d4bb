//! The followed files that other tasks read, so that one which is renamed to this task is noticed.

use std::collections::HashMap;

use super::listing::{Inode, Listed};

#[derive(Default)]
pub struct Foreign(HashMap<Inode, (Option<u64>, u64)>);

impl Foreign {
    pub fn add(&mut self, file: &Listed) {
        self.0.insert(file.inode, (file.born, file.size));
    }

    /// With no birth time, only a smaller size shows that a new file has an old one's inode.
    pub fn has(&self, file: &Listed) -> bool {
        self.0.get(&file.inode).is_some_and(|(born, size)| {
            *born == file.born && (born.is_some() || *size <= file.size)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_with_or_without_a_birth_time() {
        let file = |born, size| Listed {
            path: "a".into(),
            inode: (1, 2),
            born,
            modified: 0,
            size,
            object: None,
        };
        let mut foreign = Foreign::default();
        foreign.add(&file(Some(5), 10));
        assert!(foreign.has(&file(Some(5), 0)) && !foreign.has(&file(Some(6), 10)));
        foreign.add(&file(None, 10));
        assert_eq!([9, 10, 11].map(|size| foreign.has(&file(None, size))), [false, true, true]);
    }
}
