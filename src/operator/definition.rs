//! An operator as the program states it: a sum of pieces.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::Selection;
use super::formula::{Affine, Formula, check_finite};
use super::rows::{Matrix, Mix, RowMap, RowTable, Source, Sum, Terms};
use super::values::{Field, Site, ValueFunction, Values};
use crate::base::{Error, MapId, Result, bail, ensure, limits};
use crate::grid::{Fold, Point, Region, Space, Stencil};
use crate::mesh::layout;

/// The dats that one operator reads, y included. A device's kernel is handed the addresses of all at once.
pub(crate) const MOST_INPUTS: usize = 32;

/// How a row follows from its element.
#[derive(Clone, Hash)]
pub(super) enum Rule {
    Zero,
    Formula(Formula),
    /// It is the element's own row of the source.
    Values,
}

/// Which rows a piece has.
#[derive(Clone)]
pub(super) enum Content {
    /// Points of a block. Each rank works out the rows of its own.
    Points(Region, Rule),
    /// The elements that this rank answers for.
    Elements(Vec<u64>, Rule),
    /// The same, written out.
    Rows(RowTable),
}

#[derive(Clone)]
pub(super) struct Piece {
    pub content: Content,
    /// `None` for a piece that reads several, or none.
    pub source: Option<Source>,
    pub scale: f64,
    pub mix: Option<Matrix>,
}

/// y = A x + b, on some elements of a set.
#[derive(Clone)]
pub struct Operator {
    /// Its name, which need not be unique.
    pub name: String,
    /// The first is y.
    pub(super) inputs: Vec<Field>,
    pub(super) pieces: Vec<Piece>,
    pub(super) values: Vec<Rc<Values>>,
    /// The pairs of elements that this rank knows to lie at one place; `None` if no rank may know any.
    pub(super) twins: Option<Vec<[u64; 2]>>,
    /// The shared sums of a product that this rank keeps.
    pub(super) shared: RowMap,
    /// The last generation in their keys, on any rank.
    pub(super) generations: usize,
    /// A product's inputs of which a step reads an element that an earlier one writes of y.
    pub(super) read_late: BTreeSet<usize>,
    pub(super) served: Vec<Stencil>,
}

/// Takes the terms of one row from the program.
pub struct RowWriter<'a> {
    terms: &'a mut Terms,
    source: Source,
    y: &'a Field,
    x: &'a Field,
    mix: Mix,
}

impl RowWriter<'_> {
    /// The number of coordinates of the points that it reads.
    pub fn axes(&self) -> usize {
        self.x.space.axes()
    }

    /// Adds a multiple of the values at a point.
    pub fn add(&mut self, point: &Point, weight: f64) -> Result<()> {
        self.push(self.x.space.number_of(point)?, weight)
    }

    /// Adds a multiple of an element's values.
    pub(crate) fn add_element(&mut self, element: i64, weight: f64) -> Result<()> {
        self.push(self.x.space.number_of_element(element, "column")?, weight)
    }

    fn push(&mut self, column: u64, weight: f64) -> Result<()> {
        self.terms.push(self.source, self.mix, column, check_finite(weight, "a weight")?);
        Ok(())
    }

    /// Has a matrix multiply the sum of the terms that follow.
    pub(crate) fn mix(&mut self, values: &[f64]) -> Result<()> {
        self.mix = self.terms.mix(Some(&matrix(values, self.y.dim, self.x.dim)?));
        Ok(())
    }
}

fn matrix(values: &[f64], rows: usize, columns: usize) -> Result<Matrix> {
    let given = values.len();
    let needed = layout::extent(rows, columns);
    ensure!(given == needed, "the matrix has {given} values, but needs {rows} rows of {columns}");
    values.iter().map(|&value| check_finite(value, "a value of the matrix")).collect()
}

impl Operator {
    /// An operator without pieces.
    pub fn new(name: &str, y: Field) -> Self {
        Self {
            name: name.to_owned(),
            inputs: vec![y],
            pieces: vec![],
            values: vec![],
            twins: None,
            shared: RowMap::new(),
            generations: 0,
            read_late: BTreeSet::new(),
            served: vec![],
        }
    }

    /// Names the operator in an error.
    pub fn blame(&self, error: Error) -> Error {
        error.within(format_args!("operator {:?}", self.name))
    }

    /// What it writes.
    pub fn y(&self) -> &Field {
        &self.inputs[0]
    }

    /// What it reads, y first.
    pub fn inputs(&self) -> &[Field] {
        &self.inputs
    }

    /// The input that the program has named by its number.
    pub fn input(&self, input: usize) -> Result<&Field> {
        let last = self.inputs.len() - 1;
        self.inputs.get(input).ok_or_else(|| Error::new(format!("it has no input {input}; its last is {last}")))
    }

    pub(super) fn field_of(&self, source: Source) -> &Field {
        match source {
            Source::Input(input) => &self.inputs[usize::from(input)],
            Source::Values(_) | Source::Shared => self.y(),
        }
    }

    pub(crate) fn add_input(&mut self, field: Field) -> Result<usize> {
        let input = limits::at_most(MOST_INPUTS - 1, self.inputs.len(), "the number of its inputs beside y")?;
        self.inputs.push(field);
        Ok(input)
    }

    /// Notes a stencil that will read y.
    pub fn serve(&mut self, stencil: &Stencil) -> Result<()> {
        let name = &stencil.name;
        let y = &self.y().space;
        ensure!(stencil.to == y.set, "it writes set {:?}, but stencil {name:?} leads to another", y.name);
        self.served.push(stencil.clone());
        Ok(())
    }

    pub(crate) fn serves(&self, map: MapId) -> bool {
        self.served.iter().any(|stencil| stencil.map == map)
    }

    /// Checks that the inputs which are y itself may be.
    pub(super) fn check_aliases(&self, is_y: &[bool]) -> Result<()> {
        let Some(input) = self.read_late.iter().find(|&&input| is_y[input]) else { return Ok(()) };
        bail!(
            "input {input} is y itself, but this product reads it as if its earlier steps had not changed it; \
             apply the steps in turn, or have them read y"
        )
    }

    /// Whether it has shared sums, or may have once its places are known.
    pub(super) fn may_share(&self) -> bool {
        self.twins.is_some() || self.generations > 0
    }

    pub(super) fn add(&mut self, content: Content, source: Option<Source>) -> usize {
        self.pieces.push(Piece { content, source, scale: 1.0, mix: None });
        self.pieces.len() - 1
    }

    fn numbers(&self, selection: &Selection) -> Result<Vec<u64>> {
        Ok(selection.share(&self.y().space)?.into_iter().map(|(_, number)| number).collect())
    }

    fn add_rule(&mut self, selection: &Selection, rule: Rule, source: Option<Source>) -> Result<usize> {
        // Only a block's rows are sure to stay evenly spaced.
        let is_block = |field: &Field| field.space.cuts.is_some();
        let content = match selection {
            Selection::Points(region) if is_block(self.y()) && source.is_none_or(|it| is_block(self.field_of(it))) => {
                Selection::check_points(region, &self.y().space)?;
                Content::Points(region.clone(), rule)
            }
            _ => Content::Elements(self.numbers(selection)?, rule),
        };
        Ok(self.add(content, source))
    }

    pub(crate) fn add_zero(&mut self, selection: &Selection) -> Result<()> {
        self.add_rule(selection, Rule::Zero, None).map(drop)
    }

    /// Adds rows that follow a formula. Like the other calls, it returns the piece's number.
    pub(crate) fn add_formula(&mut self, input: usize, selection: &Selection, formula: Formula) -> Result<usize> {
        let y = &self.y().space;
        let x = &self.input(input)?.space;
        ensure!(
            formula.map.is_some() || x.axes() == y.axes(),
            "set {:?} has {} axes, but set {:?} has {}, so only a map or rows can lead from one to the other",
            y.name,
            y.axes(),
            x.name,
            x.axes()
        );
        self.add_rule(selection, Rule::Formula(formula), Some(Source::Input(input as u8)))
    }

    /// Adds the rows that `write` gives.
    pub fn add_rows(
        &mut self,
        input: usize,
        selection: &Selection,
        mut write: impl FnMut(&Site, &mut RowWriter<'_>) -> Result<()>,
    ) -> Result<usize> {
        self.add_written(input, selection, |_, number, row| write(&Site::new(&row.y.space, number), row))
    }

    /// Adds a matrix of `rows` rows, of which `entries` gives the elements and the weights.
    pub(crate) fn add_matrix<Entries: IntoIterator<Item = (i64, f64)>>(
        &mut self,
        input: usize,
        selection: &Selection,
        rows: usize,
        entries: impl Fn(usize) -> Entries,
    ) -> Result<usize> {
        check_count(selection, rows, "rows")?;
        self.add_written(input, selection, |position, _, row| {
            entries(position).into_iter().try_for_each(|(element, weight)| row.add_element(element, weight))
        })
    }

    fn add_written(
        &mut self,
        input: usize,
        selection: &Selection,
        mut write: impl FnMut(usize, u64, &mut RowWriter<'_>) -> Result<()>,
    ) -> Result<usize> {
        let y = self.y();
        let x = self.input(input)?;
        let source = Source::Input(input as u8);
        let mut table = RowTable::default();
        for (position, number) in selection.share(&y.space)? {
            let written =
                write(position, number, &mut RowWriter { terms: &mut table.terms, source, y, x, mix: Mix::default() });
            written.map_err(|error| self.in_row(number, error))?;
            table.end_row(number);
        }
        Ok(self.add(Content::Rows(table), Some(source)))
    }

    #[cold]
    pub(super) fn in_row(&self, number: u64, error: Error) -> Error {
        error.within(format_args!("the row of {}", self.y().space.describe(number)))
    }

    /// Adds the values that a function gives now.
    pub(crate) fn add_values(&mut self, selection: &Selection, function: &ValueFunction) -> Result<usize> {
        self.add_supplied(selection, Values::fixed(self.y(), self.numbers(selection)?, function))
    }

    /// Adds the values that a function gives in each application.
    pub(crate) fn add_values_in_time(&mut self, selection: &Selection, function: Rc<ValueFunction>) -> Result<usize> {
        self.add_supplied(selection, Values::in_time(self.numbers(selection)?, function))
    }

    /// Whether an application calls any of the program's functions.
    pub(crate) fn calls_the_program(&self) -> bool {
        self.values.iter().any(|values| values.changes())
    }

    fn add_supplied(&mut self, selection: &Selection, values: Values) -> Result<usize> {
        let source = self.add_function(Rc::new(values))?;
        self.add_rule(selection, Rule::Values, Some(source))
    }

    /// Takes on a function's values, and returns the source that stands for them.
    pub(super) fn add_function(&mut self, values: Rc<Values>) -> Result<Source> {
        let index = limits::at_most(u16::MAX.into(), self.values.len(), "the number of its functions")?;
        self.values.push(values);
        Ok(Source::Values(index as u16))
    }

    /// Says that each point lies at the place of its image.
    pub(crate) fn add_average(&mut self, selection: &Selection, map: &Affine) -> Result<()> {
        self.add_twins(selection, |space, _, number| space.number_of(&map.image(&space.points.at(number))))
    }

    /// Says that each element lies at the place of its partner.
    pub(crate) fn add_average_with(&mut self, selection: &Selection, partners: &[i64]) -> Result<()> {
        check_count(selection, partners.len(), "partners")?;
        self.add_twins(selection, |space, position, _| space.number_of_element(partners[position], "element"))
    }

    fn add_twins(&mut self, selection: &Selection, twin: impl Fn(&Space, usize, u64) -> Result<u64>) -> Result<()> {
        let space = &self.inputs[0].space;
        let twins = self.twins.get_or_insert_default();
        for (position, number) in selection.share(space)? {
            let within = |error: Error| error.within(format_args!("the partner of {}", space.describe(number)));
            twins.push([number, twin(space, position, number).map_err(within)?]);
        }
        Ok(())
    }

    fn piece(&mut self, piece: usize) -> Result<&mut Piece> {
        self.pieces.get_mut(piece).ok_or_else(|| Error::new(format!("it has no piece {piece}")))
    }

    /// Multiplies a piece by a factor.
    pub fn scale(&mut self, piece: usize, factor: f64) -> Result<()> {
        self.piece(piece)?.scale *= check_finite(factor, "the factor")?;
        Ok(())
    }

    /// Sets the matrix for those of a piece's terms that have none of their own.
    pub(crate) fn mix(&mut self, piece: usize, values: &[f64]) -> Result<()> {
        let Some(source) = self.piece(piece)?.source else { bail!("piece {piece} does not read one input") };
        self.pieces[piece].mix = Some(matrix(values, self.y().dim, self.field_of(source).dim)?);
        Ok(())
    }

    /// Sets how a piece folds one axis of the points that it reads.
    pub fn fold(&mut self, piece: usize, axis: usize, how: Fold) -> Result<()> {
        let axes = self.piece(piece)?.source.map_or(0, |source| self.field_of(source).space.axes());
        let (Content::Points(_, Rule::Formula(formula)) | Content::Elements(_, Rule::Formula(formula))) =
            &mut self.pieces[piece].content
        else {
            bail!("piece {piece} has no folds: only copies, maps and weights do")
        };
        ensure!(
            axis < axes,
            "piece {piece} reads points with {axes} axes, numbered from 0, so it cannot fold axis {axis}"
        );
        formula.folds[axis] = how;
        Ok(())
    }

    pub(crate) fn piece_count(&self) -> usize {
        self.pieces.len()
    }

    /// Checks that a sum in an element's row has as many components as y.
    #[inline]
    pub(super) fn check_components(&self, number: u64, sum: &Sum<'_>) -> Result<()> {
        let dim = self.y().dim;
        let x = self.field_of(sum.source);
        if sum.mix.is_some() || x.dim == dim {
            return Ok(());
        }
        let mistake = format!(
            "it reads {} components on set {:?}, but y has {dim}, and no matrix mixes them",
            x.dim, x.space.name
        );
        Err(self.in_row(number, Error::new(mistake)))
    }

    /// Appends a piece's terms for an element to `row`.
    #[inline]
    pub(super) fn follow(
        &self,
        piece: &Piece,
        rule: &Rule,
        (number, point): (u64, &Point),
        row: &mut Terms,
    ) -> Result<()> {
        let Some(source) = piece.source else { return Ok(()) };
        let mix = row.mix(piece.mix.as_ref());
        let mut add = |column, weight: f64| row.push(source, mix, column, weight * piece.scale);
        match rule {
            Rule::Zero => {}
            Rule::Values => add(number, 1.0),
            Rule::Formula(formula) => {
                let found = formula.for_each_term(point, &self.field_of(source).space, add);
                found.map_err(|error| self.in_row(number, error))?;
            }
        }
        Ok(())
    }
}

fn check_count(selection: &Selection, count: usize, what: &str) -> Result<()> {
    let size = selection.size();
    let hint = if matches!(selection, Selection::Elements(_)) { "distinct elements" } else { "points" };
    ensure!(count as u64 == size, "there are {count} {what}, but the region has {size} {hint}");
    Ok(())
}

/// It covers what all ranks must state alike, and not what each answers for.
impl Hash for Operator {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for input in &self.inputs {
            (input.space.set, input.dim).hash(state);
        }
        for stencil in &self.served {
            stencil.reads.hash(state);
        }
        for values in &self.values {
            values.changes().hash(state);
        }
        (self.twins.is_some(), self.generations).hash(state);
        for Piece { content, source, scale, mix } in &self.pieces {
            (std::mem::discriminant(content), source).hash(state);
            if let Content::Points(region, rule) = content {
                (region, rule, scale.to_bits(), mix.as_deref().map(bytemuck::cast_slice::<f64, u64>)).hash(state);
            }
        }
    }
}
