//! The `#if`s and `#define`s of a file, with those that the preprocessor skipped, which libclang does not show.

use std::collections::HashMap;
use std::ops::Range;

/// An `#if`, up to its `#endif`.
struct Group {
    span: Range<usize>,
    /// The lines of the `#if` and of each `#elif`.
    tests: Vec<Range<usize>>,
}

pub struct Directives {
    pub text: Vec<u8>,
    /// The same, with spaces for comments, strings and all that is not ASCII.
    pub code: String,
    /// The lines that define or undefine each macro.
    pub definitions: HashMap<String, Vec<Range<usize>>>,
    /// All but include guards.
    groups: Vec<Group>,
}

impl Directives {
    pub fn new(text: Vec<u8>) -> Self {
        let code = blanked(&text);
        let mut definitions: HashMap<String, Vec<_>> = HashMap::new();
        let mut groups = Vec::new();
        let mut open = Vec::<Group>::new();
        let mut start = 0;
        for line in code.split_inclusive('\n') {
            let span = start..start + line.len();
            start = span.end;
            let Some(mut words) = line.trim_start().strip_prefix('#').map(words) else { continue };
            match (words.next().unwrap_or_default(), open.last_mut()) {
                ("if" | "ifdef" | "ifndef", _) => open.push(Group { span: span.clone(), tests: vec![span] }),
                ("elif" | "elifdef" | "elifndef", Some(group)) => group.tests.push(span),
                ("endif", Some(group)) => {
                    group.span.end = span.end;
                    groups.extend(open.pop().filter(|group| !is_include_guard(&code[group.span.clone()])));
                }
                ("define" | "undef", _) => {
                    definitions.entry(words.next().unwrap_or_default().into()).or_default().push(span)
                }
                _ => {}
            }
        }
        Self { text, code, definitions, groups }
    }

    pub fn whole_lines(&self, range: &Range<usize>) -> Range<usize> {
        let [start, end] = [range.start, range.end.max(range.start + 1) - 1].map(|at| at.min(self.code.len()));
        self.code[..start].rfind('\n').map_or(0, |at| at + 1)
            ..self.code[end..].find('\n').map_or(self.code.len(), |at| end + at + 1)
    }

    /// The variables that OpenMP gives each thread a copy of.
    pub fn thread_private(&self) -> impl Iterator<Item = &str> {
        let lists = self.code.lines().filter_map(|line| line.split_once("threadprivate"));
        lists.filter(|(before, _)| words(before).eq(["pragma", "omp"])).flat_map(|(_, list)| words(list))
    }

    /// The bytes of each `#if` up to its `#endif`, with the text of its tests.
    pub fn groups(&self) -> impl Iterator<Item = (Range<usize>, impl Iterator<Item = &str>)> {
        self.groups.iter().map(|group| (group.span.clone(), group.tests.iter().map(|test| &self.code[test.clone()])))
    }

    /// The tests of the groups that lie around or within a range.
    pub fn tests_over(&self, range: &Range<usize>) -> impl Iterator<Item = &Range<usize>> {
        let overlaps = |group: &&Group| group.span.start < range.end && range.start < group.span.end;
        self.groups.iter().filter(overlaps).flat_map(|group| &group.tests)
    }
}

/// The identifiers of some code.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    let all = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    all.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// Whether a group starts by defining, as nothing, the name that it has found undefined.
fn is_include_guard(group: &str) -> bool {
    let mut lines =
        group.lines().filter(|line| !line.trim().is_empty()).map(|line| line.trim().trim_start_matches('#'));
    let [first, second] = [(); 2].map(|()| lines.next().unwrap_or_default().split_whitespace().collect::<Vec<_>>());
    matches!((&first[..], &second[..]), (["ifndef", tested], ["define", defined]) if tested == defined)
}

/// A line that ends in a backslash is joined to the next.
fn blanked(text: &[u8]) -> String {
    let mut code = String::with_capacity(text.len());
    while let rest @ [first, ..] = &text[code.len()..] {
        let up_to = |end: &[u8]| rest.windows(end.len()).skip(2).position(|it| it == end).map(|at| at + 2);
        let blanks = match rest {
            [b'/', b'/', ..] => up_to(b"\n").unwrap_or(rest.len()),
            [b'/', b'*', ..] => up_to(b"*/").map_or(rest.len(), |at| at + 2),
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] | [b'\'', b'"', b'\'', ..] => 3,
            [b'"', ..] => string_length(rest),
            _ => usize::from(!first.is_ascii()),
        };
        match blanks {
            0 => code.push(char::from(*first)),
            _ => code.extend(std::iter::repeat_n(' ', blanks)),
        }
    }
    code
}

/// Of the literal that `text` starts with. One that is left open ends with its line.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    loop {
        match text.get(length) {
            None | Some(b'\n') => return length.min(text.len()),
            Some(b'"') => return length + 1,
            Some(b'\\') => length += 2,
            Some(_) => length += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_found_past_guards_comments_and_strings() {
        let text = "#ifndef H\r\n#define H\r\n/* #if A\n*/ # if B && \\\n C // D\nputs(\"/*\\\"é\");\n#elif E\n#define F 1\n#endif\nhere\n#endif";
        let file = Directives::new(text.into());
        let tested = |at: &str| {
            let start = text.find(at).unwrap();
            let lines = file.whole_lines(&(start..start));
            file.tests_over(&lines).flat_map(|test| words(&file.code[test.clone()])).collect::<Vec<_>>()
        };
        assert_eq!(tested("puts"), ["if", "B", "C", "elif", "E"]);
        assert!(tested("here").is_empty());
        assert_eq!(&text[file.definitions["F"][0].clone()], "#define F 1\n");
    }

    #[test]
    fn text_may_end_anywhere() {
        let text = "#if A\n\"a\\\"\" /* é */ '\"' // b\\\r\n#endif\n#endif".as_bytes();
        for end in 0..=text.len() {
            let file = Directives::new(text[..end].into());
            assert_eq!(file.whole_lines(&(0..usize::MAX)), 0..end);
        }
    }
}
