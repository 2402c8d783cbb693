//! Whether a key's name suggests a size.

/// Whether one of the words of `key` is CPU or memory, as in `MEMORY_REQUEST`, `java.maxMem` or `cpulimit`.
pub fn names_resource(key: &str) -> bool {
    let mut spaced = String::new();
    for (letter, next) in key.chars().zip(key.chars().skip(1).chain([' '])) {
        spaced.push(letter.to_ascii_lowercase());
        spaced.extend((letter.is_ascii_lowercase() && next.is_ascii_uppercase()).then_some(' '));
    }
    let is_memory = |word: &str| {
        let rest = word.split_once("memory").or_else(|| word.split_once("mem")).map(|(_, rest)| rest);
        rest.is_some_and(|rest| rest.is_empty() || ["req", "lim", "size", "max"].iter().any(|it| rest.starts_with(it)))
    };
    spaced.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word.contains("cpu") || is_memory(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_a_word_in_any_case() {
        for key in ["MEMORY_REQUEST", "java.maxMem", "cpulimit", "memorylimit", "JVMMemoryMB", "a.requests.memory"] {
            assert!(names_resource(key), "{key}");
        }
        for key in ["memorystore.host", "MEMCACHED_PORT", "members", "remember"] {
            assert!(!names_resource(key), "{key}");
        }
    }
}
