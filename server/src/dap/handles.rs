//! Numbers that stand for something while the program is at rest.

/// The protocol's numbers are positive and fit in 31 bits. Counting starts again well before that.
const WRAP: usize = 1 << 30;

/// A number from an earlier stop is not given out again, so a late request cannot mean something else.
pub struct Handles<T> {
    expired: usize,
    items: Vec<T>,
}

impl<T> Default for Handles<T> {
    fn default() -> Handles<T> {
        Handles { expired: 0, items: Vec::new() }
    }
}

impl<T> Handles<T> {
    pub fn add(&mut self, item: T) -> usize {
        self.items.push(item);
        self.expired + self.items.len()
    }

    pub fn get(&self, handle: usize) -> Option<&T> {
        self.items.get(handle.checked_sub(self.expired + 1)?)
    }

    pub fn expire(&mut self) {
        self.expired = (self.expired + self.items.len()) % WRAP;
        self.items.clear();
    }
}
