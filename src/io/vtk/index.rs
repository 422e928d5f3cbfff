//! The text of a `.pvd` index, which users and their tools may have edited. Changes leave all else in it as it is.

use std::ops::Range;

use roxmltree::{Document, Node, ParsingOptions};

use super::xml::escaped;
use crate::base::{Error, Result, ensure};

/// An index that lists nothing.
pub const EMPTY: &str = r#"<?xml version="1.0"?>
<!-- lop2 series 1 -->
<VTKFile type="Collection" version="1.0">
<Collection>
</Collection>
</VTKFile>
"#;

/// A `DataSet` element.
pub struct Step {
    /// `None` if it has no time that is a number.
    pub time: Option<f64>,
    /// Its file, from the index's folder.
    pub file: String,
    /// Where it is in the text.
    span: Range<usize>,
}

pub struct Index<'t> {
    text: &'t str,
    /// Whether it has our comment, which some XML tools drop.
    pub is_signed: bool,
    pub steps: Vec<Step>,
    collection: Range<usize>,
}

impl<'t> Index<'t> {
    pub fn parse(text: &'t str) -> Result<Self> {
        let options = ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = Document::parse_with_options(text, options);
        let document = document.map_err(|error| Error::new(format!("it is not well-formed XML: {error}")))?;
        let mut comments = document.descendants().filter(Node::is_comment).filter_map(|comment| comment.text());
        let version = comments.find_map(|comment| comment.trim().strip_prefix("lop2 series ")?.parse::<u32>().ok());
        if let Some(version) = version {
            ensure!(version == 1, "its format is version {version}, but this lop2 reads only version 1");
        }
        let collection = document.root_element().children().find(|child| child.has_tag_name("Collection"));
        let collection = collection.ok_or_else(|| Error::new("it has no Collection"))?;
        let step = |element: Node<'_, '_>| Step {
            time: element.attribute("timestep").and_then(|time| time.trim().parse().ok()),
            file: element.attribute("file").unwrap_or_default().to_owned(),
            span: element.range(),
        };
        let steps: Vec<Step> = collection.children().filter(|child| child.has_tag_name("DataSet")).map(step).collect();
        let collection = collection.range();
        let is_in_place = steps.iter().all(|step| collection.contains(&step.span.start));
        ensure!(is_in_place, "some of its steps come from entities");
        Ok(Self { text, is_signed: version.is_some(), steps, collection })
    }

    /// The text without the `dropped` steps, which are in order, cut in two where a new step's line belongs.
    pub fn without(&self, dropped: &[&Step]) -> [String; 2] {
        let mut head = String::new();
        let mut rest = 0;
        for step in dropped {
            head += self.text[rest..step.span.start].trim_end();
            rest = step.span.end;
        }
        let element = &self.text[..self.collection.end];
        let tail = match element.strip_suffix("/>") {
            Some(start_tag) => {
                head += start_tag;
                head += ">";
                format!("</Collection>{}", &self.text[self.collection.end..])
            }
            None => {
                let end_tag = element.rfind("</").expect("an element that is not empty has an end tag");
                head += self.text[rest..end_tag].trim_end();
                self.text[end_tag..].to_owned()
            }
        };
        [head + "\n", tail]
    }
}

pub fn line(time: f64, file: &str) -> String {
    format!("<DataSet timestep=\"{time:?}\" file=\"{}\"/>\n", escaped(file))
}
