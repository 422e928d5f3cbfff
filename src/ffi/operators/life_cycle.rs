//! Operators, from their declaration to their end.

use std::ffi::c_int;

use super::handles::Operators;
use super::types::{lop2_costs, lop2_operator};
use crate::abi::globals::map_base;
use crate::abi::types::{idx_g_t, op_dat, op_map, op_set};
use crate::abi::views::first_look;
use crate::abi::{
    Library, Text, about, array, at_least, between, collectively, if_running, waiting, while_loops_wait, with_library,
};
use crate::base::{Result, limits};
use crate::operator::{Field, Operator, multiply_out};
use crate::store::{blocks, consistency};
use crate::task::HeldOperator;

/// Collective. Declares an operator that writes float or double dats of `dim` components on `set`. It changes only the
/// elements that its pieces cover. Its input 0 is y itself, as it was before.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_decl_operator(set: op_set, dim: c_int, name: Text<'_>) -> lop2_operator {
    collectively("lop2_decl_operator", |library| {
        let name = name.to_name()?;
        library.runtime.store.flags.map_base = map_base();
        let given = library.views.sets.id(set).and_then(|set| Ok((set, between(1, limits::DIM, dim, "its dim")?)));
        let given = given.map_err(about("operator", &name));
        let (set, dim) = library.runtime.store.comm().agree(given)?;
        // Its pieces may call back into the program.
        first_look::stop_awaiting(&mut library.views, &mut library.runtime.store)?;
        let y = Field { space: blocks::space(&library.runtime.store, set), dim };
        Ok(library.extensions.get::<Operators>().show(HeldOperator::new(Operator::new(&name, y))))
    })
}

/// Collective. Gives an operator one more dat to read, and returns the number of that input: 1, then 2, and so on.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_operator_input(op: lop2_operator, set: op_set, dim: c_int) -> c_int {
    collectively("lop2_operator_input", |Library { views, extensions, runtime, .. }| {
        let given = views.sets.id(set).and_then(|set| Ok((set, between(1, limits::DIM, dim, "the input's dim")?)));
        let operator = extensions.get::<Operators>().get_mut(op)?.edit();
        let (set, dim) = runtime.store.comm().agree(given.map_err(|error| operator.blame(error)))?;
        let input = operator.add_input(Field { space: blocks::space(&runtime.store, set), dim });
        input.map(|input| input as c_int).map_err(|error| operator.blame(error))
    })
}

/// Collective. Names a stencil that will read y. Each ghost that it reads must then have a piece, and ghosts that no
/// named stencil reads are neither computed nor sent.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_operator_serves(op: lop2_operator, stencil: op_map) {
    with_library("lop2_operator_serves", |Library { views, extensions, runtime, .. }| {
        let stencil = views.maps.id(stencil).and_then(|map| runtime.store.grids.stencil(&runtime.store.mesh, map));
        let operator = extensions.get::<Operators>().get_mut(op)?.edit();
        stencil.and_then(|stencil| operator.serve(stencil)).map_err(|error| operator.blame(error))
    });
}

/// Collective. The one operator that does what `count` others do in turn, which all have the same y and inputs. It
/// prunes nothing until it is told what it serves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_multiply_out(count: c_int, steps: *const lop2_operator, name: Text<'_>) -> lop2_operator {
    collectively("lop2_multiply_out", |Library { extensions, runtime, .. }| {
        let name = name.to_name()?;
        // SAFETY: the program passes that many handles.
        let steps = unsafe { array(steps, at_least(1, count, "the number of operators")?, 1, "the array") }?;
        let operators = extensions.get::<Operators>();
        let steps = steps.iter().map(|&step| Ok(operators.get(step)?.definition()));
        let steps: Vec<&Operator> = steps.collect::<Result<_>>()?;
        steps.iter().try_for_each(|step| consistency::check_operator(&mut runtime.store, "lop2_multiply_out", step))?;
        let product = multiply_out(runtime.store.comm(), &name, &steps)?;
        Ok(operators.show(HeldOperator::new(product)))
    })
}

/// Collective. Does now what the first application would: resolves the pieces, prunes, and plans the exchange.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_operator_build(op: lop2_operator) -> lop2_costs {
    with_library("lop2_operator_build", |Library { views, extensions, runtime, .. }| {
        views.ensure_halos(&mut runtime.store)?;
        let costs = runtime.build_operator(extensions.get::<Operators>().get(op)?)?;
        Ok(lop2_costs {
            rows: costs.rows as idx_g_t,
            matrix_free_rows: costs.matrix_free_rows as idx_g_t,
            pruned_rows: costs.pruned_rows as idx_g_t,
            terms: costs.terms as idx_g_t,
            stored_bytes: costs.stored_bytes as idx_g_t,
            messages: costs.messages as idx_g_t,
            values_sent: costs.values_sent as idx_g_t,
        })
    })
}

/// Collective. Sets y = A x + b. `inputs` has the dats for inputs 1 to `ninputs`, and `time` goes to the functions of
/// `lop2_add_values_in_time`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_apply(op: lop2_operator, y: op_dat, ninputs: c_int, inputs: *const op_dat, time: f64) {
    while_loops_wait("lop2_apply", |library| {
        library.ensure_halos()?;
        let operator = library.extensions.get::<Operators>().get(op)?.clone();
        let definition = operator.definition();
        let decode = |Library { views, runtime, .. }: &mut Library| {
            // SAFETY: the program passes that many handles.
            let inputs =
                unsafe { array(inputs, at_least(0, ninputs, "the number of inputs")?, 1, "the array of inputs") }?;
            let handles = [&y].into_iter().chain(inputs);
            handles.map(|&dat| views.named_dat(&mut runtime.store, dat)).collect::<Result<Vec<_>>>()
        };
        let mut dats = decode(library).map_err(|error| definition.blame(error))?;
        let mesh = &library.runtime.store.mesh;
        let wait = waiting::of_application(mesh, &dats);
        // The program's functions may look at anything, and loops that wait may read its own arrays by name.
        let runs_alone = definition.calls_the_program() || dats.iter().any(|&dat| mesh.buffer(dat).is_lent());
        if runs_alone && !library.runtime.queue.is_empty() {
            library.run_waiting()?;
            // They are absorbed again, to be published when it has run.
            dats = decode(library)?;
        }
        library.runtime.apply(&operator, &dats, time, wait)
    });
}

/// Frees an operator. After `op_exit`, or given NULL, it does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_operator_free(op: lop2_operator) {
    if_running("lop2_operator_free", |library| {
        library.extensions.get::<Operators>().free(op);
        Ok(())
    });
}
