//! Where objects go as they are read, so that no whole list is ever held in its raw form.

use serde_json::Value;

use crate::model::Inventory;

pub trait Collector: Default + Send {
    fn take(&mut self, object: &Value) -> Result<(), String>;
    fn append(&mut self, other: Self);
}

impl Collector for Inventory {
    fn take(&mut self, object: &Value) -> Result<(), String> {
        self.add(object, None)
    }

    fn append(&mut self, other: Self) {
        self.extend(other);
    }
}
