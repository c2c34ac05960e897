//! Updates in place: `scatter`, and `dynamic-update-slice` of an array in memory.

use super::walk::{Axis, State, Walk};
use crate::elements::arithmetic::value_type;
use crate::elements::movement::{Reader, shifted, window_element};
use crate::elements::{Buffer, Elements};
use crate::graph::{NodeId, ScalarFunction};
use crate::loops::{Coordinates, Index, Lanes};
use hlojit_ir::op::IndexingAxes;

/// Writes the elements of the update at `places` into `target`, which holds the operand.
pub(super) fn update(elements: &mut Elements<'_>, id: NodeId, target: Buffer, places: &[Index]) {
    let (nodes, node) = (elements.nodes, &elements.nodes[id]);
    let (update, window) = (node.inputs[1], &nodes[node.inputs[1]].dims);
    let lanes = elements.read_places(update, places);
    let destination = |&place: &Index| {
        let at = elements.code.indices.delinearize(place, window);
        let at = shifted(elements, nodes, &node.inputs[2..], &node.dims, window, &at, 1);
        elements.code.indices.linearize(&at, &node.dims)
    };
    let destinations: Vec<_> = places.iter().map(destination).collect();
    elements.store(target, node, &destinations, &lanes);
}

/// Applies the windows one after another to `targets`, which hold the operands. A window that does not fit is dropped.
pub(super) fn scatter(
    elements: &mut Elements<'_>,
    head: NodeId,
    axes: &IndexingAxes,
    combiner: &ScalarFunction,
    targets: &[Buffer],
) {
    let (nodes, node) = (elements.nodes, &elements.nodes[head]);
    let (indices, updates) = (node.inputs[targets.len()], &node.inputs[targets.len() + 1..]);
    let windows = &nodes[updates[0]].dims;
    let (inner, outer): (Vec<_>, Vec<_>) = (0..windows.len()).partition(|axis| axes.window_axes.contains(axis));
    let sizes = |axes: &[usize]| axes.iter().map(|&axis| windows[axis]).collect::<Vec<_>>();
    let loops = |axes: &[usize]| sizes(axes).into_iter().filter(|&size| size > 1).map(Axis::whole).collect::<Vec<_>>();
    let with_place = |elements: &mut Elements<'_>, at: &[Index], axes: &[usize], place: Index| {
        let mut at = Coordinates::from_slice(at);
        axes.iter()
            .zip(elements.code.indices.delinearize(place, &sizes(axes)))
            .for_each(|(&axis, index)| at[axis] = index);
        at
    };
    let outputs: Vec<_> = nodes.results(head).map(|output| &nodes[output]).zip(targets.iter().copied()).collect();
    let origin = Coordinates::from_elem(Index::ZERO, windows.len());

    Walk::ONE_BY_ONE.visit(elements, &loops(&outer), Index::ZERO, State::new(), &mut |elements, window, state| {
        elements.fence();
        let corner = with_place(elements, &origin, &outer, window[0]);
        let (_, fits) = window_element(elements, nodes, axes, indices, &node.dims, windows, &corner);
        elements.code.open_block();
        let walk = Walk::by_registers(elements.code.values.machine, 4, value_type(node.element));
        walk.visit(elements, &loops(&inner), Index::ZERO, State::new(), &mut |elements, places, state| {
            let (mut destinations, mut arguments) = (Vec::new(), vec![Lanes::new(); 2 * targets.len()]);
            for &place in places {
                let at = with_place(elements, &corner, &inner, place);
                let (target_at, _) = window_element(elements, nodes, axes, indices, &node.dims, windows, &at);
                let destination = elements.code.indices.linearize(&target_at, &node.dims);
                for (number, &(output, target)) in outputs.iter().enumerate() {
                    arguments[number].push(elements.load(target, output, destination));
                    arguments[targets.len() + number].push(elements.read(updates[number], &at));
                }
                destinations.push(destination);
            }
            let combined: State =
                elements.apply(combiner, &arguments).iter().map(|lanes| elements.code.bind_together(lanes)).collect();
            outputs
                .iter()
                .zip(combined)
                .for_each(|(&(output, target), lanes)| elements.store(target, output, &destinations, &lanes));
            state
        });
        elements.code.close_block_if(fits);
        state
    });
}
