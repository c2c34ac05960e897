//! The debug settings.

use hlojit_test::Test;

const LOOP: &str = "
    sum {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT c = add(a, b)
    }
    more {
      state = (s32[], f32[64,100], f32[64,100]) parameter(0)
      i = get-tuple-element(state), index=0
      limit = s32[] constant(3)
      ROOT more = compare(i, limit), direction=LT
    }
    step {
      state = (s32[], f32[64,100], f32[64,100]) parameter(0)
      i = get-tuple-element(state), index=0
      x = get-tuple-element(state), index=1
      fixed = get-tuple-element(state), index=2
      one = s32[] constant(1)
      next = add(i, one)
      square = multiply(fixed, fixed)
      y = add(x, square)
      z = multiply(y, fixed)
      ROOT result = tuple(next, z, fixed)
    }
    ENTRY main {
      x = f32[64,100] parameter(0)
      zero = s32[] constant(0)
      start = tuple(zero, x, x)
      end = while(start), condition=more, body=step
      y = get-tuple-element(end), index=1
      curved = exponential(y)
      nothing = f32[] constant(0)
      ROOT total = reduce(curved, nothing), dimensions={1}, to_apply=sum
    }";

fn with_debug(settings: &str) -> Test {
    Test::new(LOOP).options(|options| options.constant_folding(true).debug(settings))
}

#[test]
fn disabling_a_pass_changes_the_program_but_not_its_results() {
    let (folder, expected) = (tempfile::tempdir().unwrap(), with_debug("").run());
    let mut plans = Vec::new();
    let mut settings = format!("dump={}", folder.path().display());
    for (number, pass) in
        ["grouping", "unrolling", "rows", "hoisting", "fusion", "in-place", "folding"].into_iter().enumerate()
    {
        settings += &format!(",disable={pass}");
        with_debug(&settings).assert_results(&expected);
        let read = |file| std::fs::read_to_string(folder.path().join(number.to_string()).join(file)).unwrap();
        assert!(["loops.txt", "cranelift.txt", "assembly.txt"].map(read).iter().all(|text| text.contains("; entry")));
        plans.push(read("graph.txt") + &read("memory.txt"));
    }
    assert!(plans.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn unknown_settings_are_named() {
    for (settings, mention) in [("disable=fussion", "in-place"), ("isa=mmx", "avx2"), ("verbose", "`verbose`")] {
        assert!(with_debug(settings).compile().unwrap_err().to_string().contains(mention));
    }
}

#[test]
fn the_cap_on_instructions_reaches_the_routines() {
    // The terms are the square of `1 + 2^-12` and its negative in turn. Only a fused multiply-add leaves a remainder.
    let text = "
        lhs = f32[64,64] parameter(0)
        rhs = f32[64,64] parameter(1)
        product = f32[64,64] dot(lhs, rhs), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
    let factor = 1.0 + 1.0 / 4096.0_f32;
    let operands = [[factor; 2], [factor, -factor]].map(|rows| rows.map(|row| [row; 64]).concat().repeat(32));
    let arguments = operands.each_ref().map(|operand| hlojit::ArrayRef::new(&[64, 64], operand).unwrap());
    let is_fused = |settings| {
        let executable = hlojit::compile(text, &hlojit::Options::new().debug(settings)).unwrap();
        executable.run(&arguments).unwrap()[0].bytes().iter().any(|&byte| byte != 0)
    };
    assert!(!is_fused("isa=baseline"));
    assert_eq!(is_fused("isa=avx2"), is_fused(""));
    #[cfg(target_arch = "x86_64")]
    assert_eq!(is_fused(""), is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"));
}
