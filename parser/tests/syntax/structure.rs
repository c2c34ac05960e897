//! Modules and computations, as dumped and as written by hand.

use crate::{accept, root};
use hlojit_ir::{ElementType, InstructionId, Op, Position, Shape};
use std::fmt::Write;

pub const DUMP: &str = r#"// Written by hand.
HloModule jit_f.1, is_scheduled=true, entry_computation_layout={(f32[4]{0}, /*"}*/ s32[])->f32[]}, num_partitions=2

FileNames
1 "f.py"
FunctionNames
1 "<module>"
FileLocations
1 {file_name_id=1 function_name_id=1 line=3 end_line=3 column=0 end_column=9}
StackFrames
1 {file_location_id=1 parent_frame_id=1}

%sum (a: f32[], b: f32[]) -> f32[] {
  %b = f32[] parameter(1)
  %a = f32[] parameter(0)
  ROOT %c = f32[] add(f32[] %a, f32[] %b)
}, execution_thread="main"

ENTRY %main (x: f32[4], n: s32[]) -> f32[] {
  %x = f32[4]{0:T(128)S(1)} parameter(0), sharding={devices=[2]<=[2]}
  %n = s32[] parameter(1), metadata={op_name="é \"}\\" stack_frame_id=1}
  /* é */ %zero = f32[] constant(0), backend_config={"a":{"b":[1,"]"]}}
  ROOT %total = f32[] reduce(%x, /*index=1*/%zero), dimensions={0},
      to_apply=%sum, control-predecessors={%n} // the result
  %some = f32[<=4] set-dimension-size(%x, %n), dimensions={0}
}
"#;

#[test]
fn a_dump_keeps_its_structure() {
    let module = accept(DUMP);
    assert_eq!((&*module.name, module.replica_count, module.partition_count), ("jit_f.1", None, Some(2)));
    assert_eq!(module.computations[0].parameters, [InstructionId(1), InstructionId(0)]);
    let entry = module.entry_computation();
    let [x, n, zero, total, some] = &entry.instructions[..] else { panic!("{entry:?}") };
    assert_eq!(&entry[entry.root], total);
    assert_eq!(total.operands[..], [InstructionId(0), InstructionId(2)]);
    assert_eq!(total.control_predecessors, [InstructionId(1)]);
    assert_eq!(x.shape.as_array().unwrap().layout.as_ref().unwrap().details.as_deref(), Some("T(128)S(1)"));
    assert_eq!(&*n.annotations[0].value, r#"{op_name="é \"}\\" stack_frame_id=1}"#);
    assert_eq!(zero.position, Position { line: 22, column: 11 });
    assert_eq!(some.shape.as_array().unwrap().dynamic_axes, 1);
}

#[test]
fn a_windows_file_is_the_same_module() {
    assert_eq!(accept(&format!("\u{feff}{}", DUMP.replace('\n', "\r\n"))), accept(DUMP));
}

#[test]
fn printing_keeps_the_stack_frame_tables() {
    let tables = "FileNames\n1 \"a.py\"\n\nFunctionNames\n1 \"f\"\n\nFileLocations\n\
                  1 {file_name_id=1 function_name_id=1 line=2 column=3}\n\nStackFrames\n1 {file_location_id=1}\n";
    let text = format!("HloModule m\n\n{tables}\nENTRY %main {{\n  ROOT %x = f32[] parameter(0)\n}}\n");
    for saved in [text.clone(), text.replace('\n', "\r\n")] {
        assert_eq!(accept(&saved).to_string(), text);
    }
}

#[test]
fn the_entry_is_marked_or_last() {
    let bodies = |marker| format!("{marker} f {{ a = s8[] constant(1) }} ENTRYWAY {{ ROOT.1 = s8[] constant(2) }}");
    assert_eq!(&*accept(&bodies("ENTRY")).entry_computation().name, "f");
    assert_eq!(&*accept(&bodies("")).entry_computation().name, "ENTRYWAY");
}

#[test]
fn a_lone_instruction_implies_its_parameters() {
    let module = accept("y = f32[2] clamp(f32[2] %a, f32[2] %b, f32[2] %a,)");
    assert_eq!(module.entry_computation().parameters, [InstructionId(0), InstructionId(1)]);
}

#[test]
fn nested_instructions_get_unused_names_and_inferred_shapes() {
    let module =
        accept("x = f32[2] parameter(0)\nanonymous.1 = compare(negate(x), f32[2] constant({1, 2})), direction=LT");
    let instructions = &module.entry_computation().instructions;
    let names: Vec<_> = instructions.iter().map(|instruction| &*instruction.name).collect();
    assert_eq!(names, ["x", "anonymous.2", "anonymous.3", "anonymous.1"]);
    assert!(instructions[3].shape.matches(&Shape::array(ElementType::Pred, &[2])));
}

#[test]
fn computations_may_be_written_in_place() {
    let module = accept(
        "x = s32[] constant(0)
         y = s32[] while(x), body={ a = s32[] parameter(0) },
           condition={ a = s32[] parameter(0) // }
             b = pred[] constant(false) }",
    );
    let Op::While { condition, body } = module.entry_computation().instructions[1].op else { panic!("{module:?}") };
    assert_eq!(module[condition].instructions[1].position, Position { line: 4, column: 14 });
    assert_eq!(module[body].instructions[0].position, Position { line: 2, column: 37 });
    assert_ne!(module[condition].name, module[body].name);
}

#[test]
fn async_sugar_wraps_its_op() {
    let module = accept(
        "x = f32[2] parameter(0)
         a = ((f32[2]), f32[2], s32[]) reverse-start(x), dimensions={0}, async_execution_thread=\"side\"
         b = ((f32[2]), f32[2], s32[]) reverse-update(a)
         c = f32[2] reverse-done(b)",
    );
    let ops: Vec<_> = module.entry_computation().instructions.iter().map(|instruction| &instruction.op).collect();
    let [_, &Op::AsyncStart(wrapped), Op::AsyncUpdate, Op::AsyncDone] = ops[..] else { panic!("{ops:?}") };
    let wrapped = &module[wrapped];
    assert_eq!(wrapped[wrapped.root].op, Op::Reverse { axes: [0][..].into() });
    assert_eq!(wrapped[wrapped.root].operands[..], wrapped.parameters);
}

#[test]
fn a_long_chain_on_one_line_needs_no_stack() {
    let mut text = "x0 = f32[] parameter(0)".to_owned();
    for index in 0..20_000 {
        write!(text, " x{} = f32[] negate(x{index})", index + 1).unwrap();
    }
    assert_eq!(root(&text).position.column as usize, text.find("x20000").unwrap() + 1);
}

#[test]
fn a_colon_marks_a_name_as_a_percent_sign_does() {
    let text = |mark: &str, signature: &str| {
        format!(
            "HloModule m{mark}, is_scheduled=true
             f{mark} ({signature} f32[]) -> f32[] {{ x{mark} = f32[] parameter(0) }}
             ENTRY e{mark} {{
               a = f32[] parameter(0)
               ROOT b{mark} = f32[] call(a{mark}), to_apply=f{mark}, control-predecessors={{a{mark}}}
             }}"
        )
    };
    assert_eq!(accept(&text(":", "%x")).to_string(), accept(&text("", "x:")).to_string());
}

#[test]
fn a_pinned_buffer_is_its_array() {
    let pinned = accept("b = (b(f32[4]{0}), s32[]) parameter(0)  r = b(f32[4]{0}) get-tuple-element(b), index=0");
    let plain = accept("b = (f32[4]{0}, s32[]) parameter(0)  r = f32[4]{0} get-tuple-element(b), index=0");
    assert_eq!(pinned.to_string(), plain.to_string());
}
