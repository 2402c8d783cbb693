//! The `${variable}` expressions of Flux's `postBuild`. They look like a shell's, and differ in places.

use globset::Glob;

/// What a name stands for, in one expression.
pub enum Lookup<'a> {
    Value(&'a str),
    /// It takes its default, or else is empty.
    Unset,
    /// It takes its default, or else the expression stays as it is.
    Unknown,
    /// The expression stays as it is.
    Keep,
}

/// An expression that Flux refuses, with the name in it.
#[derive(Debug, PartialEq)]
pub struct Refused(pub String);

pub fn expand<'a>(text: &str, lookup: &mut dyn FnMut(&str) -> Lookup<'a>) -> Result<String, Refused> {
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        result.push_str(before);
        let Some((inner, after)) = after.strip_prefix('{').and_then(split_expression) else {
            // `$$` is one dollar sign, and `$NAME` is no variable.
            result.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        result.push_str(&expression(inner, lookup)?.unwrap_or_else(|| format!("${{{inner}}}")));
        rest = after;
    }
    Ok(result + rest)
}

/// The text with each variable that has a default replaced by it.
pub fn with_defaults(text: &str) -> String {
    let expanded = text.contains("${").then(|| expand(text, &mut |_| Lookup::Unknown).ok());
    expanded.flatten().unwrap_or_else(|| text.to_owned())
}

/// `None` leaves the expression as it is.
fn expression<'a>(text: &str, lookup: &mut dyn FnMut(&str) -> Lookup<'a>) -> Result<Option<String>, Refused> {
    let (is_length, text) = text.strip_prefix('#').map_or((false, text), |rest| (true, rest));
    let name_ends = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    let (name, operation) = text.split_at(name_ends);
    if name.is_empty() {
        return Ok(None);
    }
    if operation.starts_with(['-', '+']) {
        return Err(Refused(name.to_owned()));
    }
    let default = [":=", ":-", ":+", ":?", "="].iter().find_map(|operator| operation.strip_prefix(operator));
    let value = match (lookup(name), default) {
        (Lookup::Keep, _) | (Lookup::Unknown, None) => return Ok(None),
        (Lookup::Value("") | Lookup::Unset | Lookup::Unknown, Some(default)) => {
            return expand(default, lookup).map(Some);
        }
        (Lookup::Value(value), Some(_)) => return Ok(Some(value.to_owned())),
        (Lookup::Value(value), None) => value,
        (Lookup::Unset, None) => "",
    };
    Ok(if is_length { Some(value.len().to_string()) } else { apply(value, &expand(operation, lookup)?) })
}

/// Splits at the brace that closes an expression, which may hold a few more.
fn split_expression(text: &str) -> Option<(&str, &str)> {
    const MAX_NESTING: usize = 8;
    let mut depth = 1;
    for (index, brace) in text.match_indices(['{', '}']) {
        depth = if brace == "{" { depth + 1 } else { depth - 1 };
        if depth == 0 || depth > MAX_NESTING {
            return text.get(..index).zip(text.get(index + 1..)).filter(|_| depth == 0);
        }
    }
    None
}

fn apply(value: &str, operation: &str) -> Option<String> {
    let operators = ["##", "#", "%%", "%", "//", "/#", "/%", "/", ":", "^^", "^", ",,", ",", ""];
    let (operator, operand) = operators.iter().find_map(|each| Some((*each, operation.strip_prefix(each)?)))?;
    let (first, others) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    // A replacement has no wildcards.
    let replacement = operand.split_once('/');
    Some(match operator {
        "##" | "#" | "%%" | "%" => trimmed(value, operator, operand)?.to_owned(),
        "//" => replacement.map(|(from, to)| value.replace(from, to))?,
        "/" => replacement.map(|(from, to)| value.replacen(from, to, 1))?,
        "/#" => {
            replacement.map(|(from, to)| value.strip_prefix(from).map_or(value.into(), |rest| [to, rest].concat()))?
        }
        "/%" => {
            replacement.map(|(from, to)| value.strip_suffix(from).map_or(value.into(), |rest| [rest, to].concat()))?
        }
        ":" => {
            let (start, length) =
                operand.split_once(':').map_or((operand, None), |(start, length)| (start, Some(length)));
            let length = length.map_or(Ok(usize::MAX), str::parse).ok()?;
            value.chars().skip(start.parse().ok()?).take(length).collect()
        }
        _ if !operand.is_empty() => return None,
        "^^" => value.to_uppercase(),
        "^" => first.to_uppercase() + others,
        ",," => value.to_lowercase(),
        "," => first.to_lowercase() + others,
        _ => value.to_owned(),
    })
}

/// Without the start (`#`) or the end (`%`) that matches a pattern: the shortest, or if doubled the longest.
fn trimmed<'a>(value: &'a str, operator: &str, pattern: &str) -> Option<&'a str> {
    let at_start = operator.starts_with('#');
    // Flux matches an end with the pattern reversed, which a class of characters does not survive.
    let glob = Glob::new(pattern).ok().filter(|_| at_start || !pattern.contains('['))?.compile_matcher();
    let splits = (0..=value.len()).filter_map(|index| value.split_at_checked(index));
    let splits = splits.map(|(start, end)| if at_start { (start, end) } else { (end, start) });
    let rests = splits.filter(|(cut, _)| glob.is_match(cut)).map(|(_, rest)| rest);
    let rest = if operator.len() == 1 { rests.max_by_key(|it| it.len()) } else { rests.min_by_key(|it| it.len()) };
    Some(rest.unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> Result<String, Refused> {
        expand(text, &mut |name| match name {
            "A" => Lookup::Value("team-shop-web"),
            "E" => Lookup::Value(""),
            "U" => Lookup::Unknown,
            _ => Lookup::Unset,
        })
    }

    /// But for the last, which Flux never meets, each is what `flux envsubst` 2.8.8 prints.
    #[test]
    fn expands_as_flux_does() {
        for (written, expected) in [
            ("${A#*-} ${A##*-} ${A%-*} ${A%%-*} ${A#t?a}", "shop-web web team-shop team m-shop-web"),
            ("${A^} ${A^^} ${#A} ${A:2:3}", "Team-shop-web TEAM-SHOP-WEB 13 am-"),
            ("${A/#team/x} ${A/%web/x} ${A//-/_} ${A/*-/x}", "x-shop-web team-shop-x team_shop_web team-shop-web"),
            ("${E:=a} ${E:+b} ${E:?c} ${A:+d} ${GONE:-${A}} [${GONE}]", "a b c team-shop-web team-shop-web []"),
            ("$A $$ $${A} $$${A}", "$A $ ${A} $team-shop-web"),
            ("${U} ${U:=a}", "${U} a"),
        ] {
            assert_eq!(expanded(written).as_deref(), Ok(expected));
        }
        assert_eq!(expanded("${A-x}"), Err(Refused("A".into())));
    }
}
