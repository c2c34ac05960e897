//! `hlojit graph`

use crate::support::Folder;

const LOOP: &str = "HloModule m
    body {
      state = (s32[], f32[64,64]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      v = f32[64,64] get-tuple-element(state), index=1
      square = f32[64,64] multiply(v, v)
      shifted = f32[64,64] add(square, v)
      product = f32[64,64] dot(shifted, shifted), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      next = s32[] add(i, i)
      ROOT new = (s32[], f32[64,64]) tuple(next, product)
    }
    test {
      s = (s32[], f32[64,64]) parameter(0)
      j = s32[] get-tuple-element(s), index=0
      limit = s32[] constant(100)
      ROOT goes_on = pred[] compare(j, limit), direction=LT
    }
    ENTRY main {
      start = (s32[], f32[64,64]) parameter(0)
      ROOT steps = (s32[], f32[64,64]) while(start), condition=test, body=body
    }";

/// The name of the node whose label starts with `text`.
#[track_caller]
fn node<'a>(dot: &'a str, text: &str) -> &'a str {
    let line = dot.lines().find(|line| !line.contains("->") && line.contains(&format!(" [label=\"{text}")));
    line.unwrap_or_else(|| panic!("no {text:?} in {dot}")).split_whitespace().next().unwrap()
}

/// The attributes of the first edge between two nodes.
#[track_caller]
fn edge<'a>(dot: &'a str, from: &str, to: &str) -> &'a str {
    let ends = format!("  {} -> {}", node(dot, from), node(dot, to));
    let mut rests = dot.lines().filter_map(|line| line.strip_prefix(&ends));
    rests.find(|rest| rest.starts_with([' ', ';'])).unwrap_or_else(|| panic!("no {ends:?} in {dot}"))
}

#[test]
fn instructions_are_drawn_in_their_computations() {
    let dot = Folder::with_module(LOOP).hlojit("graph m.hlo").succeeds().stdout;
    assert!(dot.starts_with("digraph \"m\" {\n") && dot.ends_with("}\n"), "{dot}");
    assert_eq!(dot.matches("subgraph cluster").count(), 3);
    assert_eq!(edge(&dot, r"v\n", r"shifted\nadd\nf32[64,64]"), " [label=\"1\"];");
    assert!(edge(&dot, r"steps\nwhile", r"state\nparameter 0").contains("lhead=cluster_1"));
    assert!(edge(&dot, r"steps\nwhile", r"s\nparameter 0").contains("lhead=cluster_2"));
}

#[test]
fn fused_steps_are_drawn_with_the_arrays_between_them() {
    let folder = Folder::with_module(LOOP);
    assert_eq!(folder.hlojit("graph m.hlo --fused -o m.dot").succeeds().stdout, "");
    let dot = String::from_utf8(folder.read("m.dot")).unwrap();
    assert!(dot.contains("label=\"loop of steps\";"), "{dot}");
    let (kernel, call) = (r"add\nsquare, shifted\nf32[64,64]", r"matmul\nproduct\nf32[64,64]");
    assert_eq!(edge(&dot, "state 1", kernel), ";");
    assert_eq!(edge(&dot, kernel, call), r#" [label="shifted\nf32[64,64]"];"#);
    assert!(edge(&dot, call, "next state").contains("product"));
    assert!(edge(&dot, "next state", "state 1").contains("dashed"));
    assert!(edge(&dot, r"while\nsteps", "results").contains("steps"));
}

#[test]
fn branches_and_regions_are_clusters() {
    let text = "flip { a = f32[] parameter(0)\n ROOT b = f32[] negate(a) }\n keep { ROOT c = f32[] parameter(0) }
        ENTRY main { p = pred[] parameter(0)\n x = f32[] parameter(1)
          ROOT y = f32[] conditional(p, x, x), true_computation=flip, false_computation=keep }";
    let dot = Folder::with_module(text).hlojit("graph m.hlo --fused").succeeds().stdout;
    let (otherwise, then) = dot.split_once("true branch of y").unwrap();
    assert!(otherwise.contains("false branch of y") && then.contains(r"small arrays\nb"), "{dot}");

    let dot = Folder::with_module(include_str!("data/region.hlo")).hlojit("graph m.hlo --fused").succeeds().stdout;
    assert!(dot.split_once("region on each of 2 devices").unwrap().1.contains("double, root"), "{dot}");
}

#[test]
fn strings_stay_text_and_large_things_are_shortened() {
    let text = format!(
        r#"c = s32[99] constant({{{}}})
           y = ({}) custom-call(c), custom_call_target="a\"]; b -> <c>|{{d}}", metadata={{op_name="\\N&lt;\n\"é"}}"#,
        ["1234567"; 99].join(","),
        ["f32[1]"; 1000].join(","),
    );
    let folder = Folder::with_module(text);
    let dot = folder.hlojit("graph m.hlo").succeeds().stdout;
    assert!(dot.contains(r#"\n\\N&amp;lt;\\n\"é""#), "{dot}");
    assert!(dot.lines().all(|line| line.len() < 400), "{dot}");
    let unquoted: String = dot.replace(r"\\", "").replace("\\\"", "").split('"').step_by(2).collect();
    assert_eq!(unquoted.matches("->").count(), 1, "{dot}");

    folder.hlojit("graph m.hlo --fused -o m.dot").fails(&["m.hlo:2:", "unknown custom-call target"]);
    assert_eq!(folder.file_names(), ["m.hlo"]);
}
