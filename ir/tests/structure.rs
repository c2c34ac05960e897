//! Faults that no text can express but a pass could make, and the groups of devices.

use hlojit_ir::limits::MAX_CALL_DEPTH;
use hlojit_ir::op::{Collective, CollectiveKind};
use hlojit_ir::{
    Array, Computation, ComputationId, DiagnosticKind, ElementType, Instruction, InstructionId, Module, Op, Position,
    Shape, device_groups, verify,
};
use std::sync::Arc;

/// A chain of `depth` computations from `f32[]` to `f32[]`, each of which calls the one before.
fn chain(depth: usize) -> Module {
    let instruction = |name: &str, op, operands: &[InstructionId]| Instruction {
        name: name.into(),
        shape: Shape::array(ElementType::F32, &[]),
        op,
        operands: operands.into(),
        control_predecessors: Vec::new(),
        annotations: Vec::new(),
        position: Position::default(),
    };
    let computation = |index: u32| {
        let op = index.checked_sub(1).map_or(Op::Copy, |callee| Op::Call(ComputationId(callee)));
        Computation {
            name: format!("f{index}").into(),
            instructions: vec![instruction("x", Op::Parameter(0), &[]), instruction("y", op, &[InstructionId(0)])],
            parameters: vec![InstructionId(0)],
            root: InstructionId(1),
            position: Position::default(),
        }
    };
    Module {
        name: "chain".into(),
        computations: (0..depth as u32).map(computation).collect(),
        entry: ComputationId(depth as u32 - 1),
        replica_count: None,
        partition_count: None,
        aliasing: Default::default(),
        stack_frames: None,
        annotations: Vec::new(),
    }
}

#[test]
fn broken_links_are_refused() {
    type Damage = fn(&mut Computation);
    let cases: [(Damage, &str); 8] = [
        (|c| c.root = InstructionId(2), "has no root"),
        (|c| c.parameters[0] = InstructionId(9), "has no parameter 0"),
        (|c| c.parameters.clear(), "leaves a gap"),
        (|c| c.instructions[1].op = Op::Parameter(0), "is repeated"),
        (|c| c.instructions[1].operands[0] = InstructionId(1), "does not precede it"),
        (|c| c.instructions[0].control_predecessors.push(InstructionId(1)), "does not precede it"),
        (|c| c.instructions[1].op = Op::Call(ComputationId(1)), "does not precede its caller"),
        (
            |c| {
                c.instructions[1].operands.clear();
                c.instructions[1].op = Op::Constant(Some(vec![Arc::new(Array::scalar(true))]));
            },
            "holds pred[], not f32[]",
        ),
    ];
    for (damage, mention) in cases {
        let mut module = chain(2);
        damage(&mut module.computations[1]);
        let message = verify(&module).unwrap_err().message;
        assert!(message.contains(mention), "{message}");
    }
    assert!(verify(&Module { entry: ComputationId(2), ..chain(2) }).is_err());
}

#[test]
fn calls_nest_up_to_the_limit() {
    assert_eq!(verify(&chain(MAX_CALL_DEPTH)), Ok(()));
    assert_eq!(verify(&chain(MAX_CALL_DEPTH + 1)).unwrap_err().kind, DiagnosticKind::Unsupported);
}

#[test]
fn callees_can_be_renumbered() {
    let mut op = Op::While { condition: ComputationId(1), body: ComputationId(2) };
    op.computations_mut().for_each(|callee| callee.0 += 10);
    assert!(op.computations().eq([ComputationId(11), ComputationId(12)]));
}

#[test]
fn each_group_mode_resolves_to_devices() {
    let resolve = |kind, groups: &[&[usize]], channel_id, global_device_ids| {
        let groups = groups.iter().map(|group| group.to_vec()).collect();
        device_groups(&Collective { kind, groups, channel_id, global_device_ids }, 2, 3)
    };
    let gather = CollectiveKind::AllGather { axis: 0 };
    assert_eq!(resolve(gather, &[], None, false), [[0, 3], [1, 4], [2, 5]]);
    assert_eq!(resolve(gather, &[&[1, 0]], Some(1), false), [[3, 4, 5, 0, 1, 2]]);
    assert_eq!(resolve(gather, &[&[5, 0, 1], &[2, 3, 4]], Some(1), true), [[5, 0, 1], [2, 3, 4]]);
    assert_eq!(resolve(CollectiveKind::AllToAll { axis: None }, &[], Some(1), false), [[0, 1, 2], [3, 4, 5]]);
    assert_eq!(resolve(CollectiveKind::Permute, &[&[2, 0]], Some(1), false), [[2, 0], [5, 3]]);
    assert!(resolve(CollectiveKind::Permute, &[], None, false).is_empty());
}
