//! Writes `run`, in which a device thread finds its elements, loads their rows, calls the kernel, and stores the results.

use super::body::{Body, block};
use super::fused;
use super::program::LoopProgram;
use super::shape::Schedule;

pub fn run(program: &LoopProgram) -> Vec<String> {
    let mut body = Body::new(program);
    match &program.fused {
        Some(fused) => fused::call_stages(&mut body, &fused.fusion),
        None => body.call(),
    }
    let body = body.lines;
    let stage_bytes = body.shared_bytes.iter().fold("16".to_owned(), |most, bytes| format!("larger({most}, {bytes})"));
    let mut each = body.declare;
    each.extend(block(&format!("if ({})", has_element(program)), [body.before, body.after].concat()));
    each.extend(body.together);
    if !body.by_colour.is_empty() {
        let mut of_colour = block("if (at[k] < end && tile.colour[threadIdx.x] == colour)", body.by_colour);
        of_colour.push("__syncthreads();".to_owned());
        each.extend(block("for (unsigned colour = 0; colour < tile.colours; ++colour)", of_colour));
    }
    let (head, bounds) = passes(program);
    let mut pass = [vec![bounds.to_owned()], body.fetch, vec!["#pragma unroll".to_owned()]].concat();
    pass.extend(block(&format!("for (unsigned k = 0; k < {}; ++k)", program.shape.batch), each));

    let mut lines = vec![
        format!("alignas(16) __shared__ char stages[THREADS / WARP][{stage_bytes}];"),
        "char *stage = stages[threadIdx.x / WARP];".to_owned(),
    ];
    lines.extend(body.start);
    let stamp_end = format!("stamp_end(p.launch, {});", program.reduces());
    if program.is_flat() {
        pass.push(stamp_end);
        lines.extend([block(&head, pass), vec!["else stamp_start_when_idle(p.launch);".to_owned()]].concat());
    } else {
        lines.extend(block(&head, pass));
        lines.extend(body.finish);
        lines.push(stamp_end);
    }
    block("__device__ static inline void run(const Parameter &p)", lines)
}

/// What gives a thread its batches, and the statement that completes the bounds `first` and `end` of each.
fn passes(program: &LoopProgram) -> (String, &'static str) {
    let batch = if program.shape.batch > 1 { "p.launch.batch" } else { "1" };
    let first = format!("unsigned first = p.launch.begin + thread_number(p.launch.backwards, {batch})");
    let to_the_end = "const unsigned end = p.launch.end;";
    match program.shape.schedule {
        _ if program.team.is_some() => {
            ("for (unsigned first = Team::first(p.launch); first < p.launch.end; first += p.launch.step)".to_owned(), to_the_end)
        }
        _ if program.workspace.is_some() => (
            "for (unsigned begin = p.launch.begin + blockIdx.x * WORKERS; begin < p.launch.end; begin += p.launch.step)"
                .to_owned(),
            "const unsigned first = begin + threadIdx.x, end = end_of_pass(p.launch, begin);",
        ),
        Schedule::BlockColours => (
            "for (unsigned place = p.launch.begin + blockIdx.x; place < p.launch.end; place += gridDim.x)".to_owned(),
            "const Tile &tile = static_cast<const Tile *>(p.launch.plan)[place]; \
             const unsigned first = tile.begin + threadIdx.x, end = tile.end;",
        ),
        // A loop would cost these registers.
        _ if program.is_flat() => (format!("if (const {first}; first - lane() < p.launch.end)"), to_the_end),
        _ => (format!("for ({first}; first - lane() < p.launch.end; first += p.launch.step)"), to_the_end),
    }
}

fn has_element(program: &LoopProgram) -> &'static str {
    match program.shape.schedule {
        _ if program.team.is_some() => "true",
        // One thread runs a serial wave.
        Schedule::ElementColours if program.workspace.is_none() => "at[k] < end && thread_number() < p.launch.step",
        _ => "at[k] < end",
    }
}
