//! Values that a kernel is compiled for: its counts, and where its tables are. With those its loops unroll, its local
//! arrays stay in registers, and a table's entry is an operand rather than a load through a pointer.

use crate::task::Facts;

/// What a call has made known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known(pub Vec<Item>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Variable(Image),
    /// The global at this position.
    Global(usize, Vec<u8>),
    /// All constants that point to tables, and those tables.
    Tables(Vec<Image>, Vec<TableStorage>),
}

/// What an [`Item`] is the value of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Variable(usize),
    Global(usize),
    Tables,
}

/// The value of a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub number: usize,
    /// With zeros for its pointers.
    pub bytes: Vec<u8>,
    /// In ascending order.
    pub pointers: Vec<Pointer>,
}

/// A pointer in a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pointer {
    pub offset: usize,
    pub table: usize,
    /// How far into that.
    pub distance: isize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TableStorage {
    /// In the source, since it holds counts.
    Literal(Vec<u8>),
    /// In these bytes of `lop2_tables`.
    Stored(std::ops::Range<usize>),
}

impl Item {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Variable(image) => Subject::Variable(image.number),
            Self::Global(position, _) => Subject::Global(*position),
            Self::Tables(..) => Subject::Tables,
        }
    }
}

impl Known {
    pub fn places(&self) -> &[TableStorage] {
        self.0
            .iter()
            .find_map(|item| if let Item::Tables(_, places) = item { Some(&places[..]) } else { None })
            .unwrap_or(&[])
    }

    pub fn tables_bytes(&self) -> usize {
        self.places()
            .iter()
            .map(|place| if let TableStorage::Stored(bytes) = place { bytes.end } else { 0 })
            .max()
            .unwrap_or(0)
    }

    /// The name of the global at `position`, if it is known.
    pub(super) fn global(&self, position: usize) -> Option<String> {
        self.0.iter().any(|item| item.subject() == Subject::Global(position)).then(|| format!("lop2_global{position}"))
    }

    /// The definitions of what is known, and of the macros by which the translator's source finds each constant.
    pub(super) fn source(&self, facts: &Facts) -> String {
        let offsets = facts.variables.iter().map(|variable| variable.bytes.start);
        let mut addresses: Vec<String> = offsets.map(|offset| format!("(char *)&lop2_constants + {offset}")).collect();
        let mut lines = Vec::new();
        if self.tables_bytes() > 0 {
            lines.push(format!("alignas(128) LOP2_CONSTANT char lop2_tables[{}];", self.tables_bytes()));
        }
        for (table, place) in self.places().iter().enumerate() {
            if let TableStorage::Literal(bytes) = place {
                lines.push(literal(&format!("lop2_table{table}"), bytes));
            }
        }
        for item in &self.0 {
            let images = match item {
                Item::Variable(image) => std::slice::from_ref(image),
                Item::Tables(images, _) => images,
                Item::Global(position, bytes) => {
                    lines.push(literal(&format!("lop2_global{position}"), bytes));
                    continue;
                }
            };
            for image in images {
                lines.push(self.definition(image));
                addresses[image.number] = format!("(char *)&lop2_known{}", image.number);
            }
        }
        lines.extend(addresses.iter().enumerate().map(|(number, at)| format!("#define LOP2_ADDRESS_{number} ({at})")));
        lines.push("#define LOP2_ADDRESS(number) LOP2_ADDRESS_##number".to_owned());
        lines.push(
            "#define LOP2_VARIABLE(number, field) (*(decltype(&lop2_constants.field))LOP2_ADDRESS(number))".to_owned(),
        );
        lines.join("\n")
    }

    fn definition(&self, Image { number, bytes, pointers }: &Image) -> String {
        let mut fields = String::new();
        let mut values = Vec::new();
        let mut start = 0;
        for pointer in pointers.iter().map(Some).chain([None]) {
            let end = pointer.map_or(bytes.len(), |pointer| pointer.offset);
            if start < end {
                fields += &format!("unsigned char at{start}[{}]; ", end - start);
                values.push(list(&bytes[start..end]));
            }
            if let Some(Pointer { table, distance, .. }) = pointer {
                fields += &format!("const void *at{end}; ");
                values.push(match &self.places()[*table] {
                    TableStorage::Literal(_) => format!("lop2_table{table} + {distance}"),
                    TableStorage::Stored(bytes) => format!("lop2_tables + {}", bytes.start as isize + distance),
                });
            }
            start = end + size_of::<u64>();
        }
        let values = values.join(", ");
        format!(
            "struct alignas(16) lop2_known{number}_t {{ {fields}}};\n{LITERAL} lop2_known{number}_t lop2_known{number} = {{{values}}};"
        )
    }
}

const LITERAL: &str = "static __device__ const";

fn literal(name: &str, bytes: &[u8]) -> String {
    format!("alignas(16) {LITERAL} unsigned char {name}[] = {};", list(bytes))
}

fn list(bytes: &[u8]) -> String {
    format!("{{{}}}", bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(","))
}
