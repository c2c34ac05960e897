//! Follows three bodies around the figure-eight orbit of Chenciner and Montgomery, with a module exported from JAX.
//!
//! After each whole orbit the first body is back near its start, and the energy is what it was.

use hlojit::{ArrayMut, ArrayRef, Executable, Options};

const PERIOD: f64 = 6.32591398;
const STEPS_PER_ORBIT: i64 = 10_000;
const ORBITS_PER_ROW: i64 = 20;

#[derive(Default)]
struct State {
    positions: [f64; 6],
    velocities: [f64; 6],
    energy: f64,
}

fn advance(simulate: &Executable, state: &State, steps: i64) -> Result<State, hlojit::Error> {
    let dt = PERIOD / STEPS_PER_ORBIT as f64;
    let mut next = State::default();
    let arguments = [
        ArrayRef::new(&[3, 2], &state.positions)?,
        ArrayRef::new(&[3, 2], &state.velocities)?,
        ArrayRef::scalar(&dt),
        ArrayRef::scalar(&steps),
    ];
    let mut results = [
        ArrayMut::new(&[3, 2], &mut next.positions)?,
        ArrayMut::new(&[3, 2], &mut next.velocities)?,
        ArrayMut::scalar(&mut next.energy),
    ];
    simulate.run_into(&arguments, &mut results)?;
    Ok(next)
}

fn main() -> Result<(), hlojit::Error> {
    let simulate = hlojit::compile(include_str!("three_body.hlo"), &Options::new())?;
    let mut state = State {
        positions: [0.97000436, -0.24308753, -0.97000436, 0.24308753, 0.0, 0.0],
        velocities: [0.466203685, 0.43236573, 0.466203685, 0.43236573, -0.93240737, -0.86473146],
        energy: 0.0,
    };
    println!("{:>6} {:>8} {:>20} {:>20} {:>20}", "orbits", "steps", "x", "y", "energy");
    for row in 0..=5 {
        state = advance(&simulate, &state, if row == 0 { 0 } else { ORBITS_PER_ROW * STEPS_PER_ORBIT })?;
        let (orbits, [x, y, ..]) = (row * ORBITS_PER_ROW, state.positions);
        println!("{orbits:6} {:8} {x:20.17} {y:20.17} {:20.17}", orbits * STEPS_PER_ORBIT, state.energy);
    }
    Ok(())
}
