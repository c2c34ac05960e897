//! Profiles.

use hlojit::{Array, Options, Profile, RunOptions};

const PRODUCT: &str = "x = f32[20,30] parameter(0)
    gram = f32[20,20] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    square = multiply(gram, gram)
    result = negate(square)";

fn run(options: &Options) -> Option<Profile> {
    let executable = hlojit::compile(PRODUCT, options).unwrap();
    assert!(executable.last_profile().is_none());
    let x = Array::zeros(executable.signature().parameters()[0].shape());
    executable.run_on_devices(&[[x.view()]; 2], &RunOptions::new()).unwrap();
    executable.last_profile()
}

#[test]
fn a_profile_names_and_counts_the_steps_of_every_device() {
    assert!(run(&Options::new().replicas(2)).is_none());
    let profile = run(&Options::new().replicas(2).profiling(true)).unwrap();
    let figures: Vec<_> =
        profile.steps.iter().map(|step| (&step.name[..], step.calls, step.bytes, step.flops)).collect();
    assert_eq!(figures, [("matmul", 2, 8000, 48_000), ("negate", 2, 6400, 1600)]);
    assert!(profile.steps[1].instructions.ends_with(&[("square".into(), 3), ("result".into(), 4)]));
    let mut spans: Vec<_> = profile.spans.iter().map(|span| (span.device, span.step)).collect();
    spans.sort_unstable();
    assert_eq!(spans, [(0, 0), (0, 1), (1, 0), (1, 1)]);
}

#[test]
fn a_profile_gives_the_source_lines_of_both_forms_of_metadata() {
    let text = r#"HloModule m
        FileNames
        1 "model.py"
        FunctionNames
        1 "main"
        FileLocations
        7 {file_name_id=1 function_name_id=1 line=12 end_line=13}
        StackFrames
        3 {file_location_id=7 parent_frame_id=1}
        ENTRY main {
          x = f32[100] parameter(0)
          y = exponential(x), metadata={op_name="source_line=1" source_file="a \"b\".py" source_line=77}
          ROOT z = negate(y), metadata={stack_frame_id=3}
        }"#;
    let executable = hlojit::compile(text, &Options::new().profiling(true)).unwrap();
    executable.run(&[Array::zeros(executable.signature().parameters()[0].shape()).view()]).unwrap();
    let step = executable.last_profile().unwrap().steps.remove(0);
    assert_eq!(step.name, "exp");
    assert_eq!(step.sources, [r#"a "b".py:77"#, "model.py:12"]);
}

#[test]
fn simulated_cores_show_which_steps_threads_can_share() {
    let text = "x = f32[262144] parameter(0)\n y = negate(x)\n few = f32[100] slice(y), slice={[0:100]}
        z = abs(few)\n both = tuple(y, z)";
    let profile = |options: Options| {
        let executable = hlojit::compile(text, &options).unwrap();
        let x = Array::from_slice(&[262_144], &vec![1_f32; 262_144]).unwrap();
        assert!(executable.run(&[x.view()]).unwrap()[0].as_slice::<f32>().unwrap().iter().all(|&y| y == -1.0));
        executable.last_profile().unwrap()
    };
    let simulated = profile(Options::new().threads(1).simulated_cores(16));
    let [large, small] = &simulated.steps[..] else { panic!("{simulated:?}") };
    assert_eq!((large.tasks, small.tasks), (32, 1));
    assert!(large.serial_time < large.time && large.estimated_time < large.time, "{large:?}");
    assert_eq!((small.serial_time, small.estimated_time), (small.time, small.time));
    assert!(simulated.serial_share() < 1.0 && simulated.estimated_speedup() > 1.0);

    let on_two = profile(Options::new().threads(2).profiling(true));
    assert_eq!((on_two.steps[0].tasks, on_two.estimated_speedup()), (16, 1.0));
    assert_eq!(profile(Options::new().threads(1).profiling(true)).serial_share(), 1.0);
}

#[test]
fn few_costly_elements_still_make_many_tasks() {
    let step = |number: usize| format!("x{} = multiply(x{number}, x0)\n", number + 1);
    let text = format!("x0 = f32[16384] parameter(0)\n{}", String::from_iter((0..190).map(step)));
    let executable = hlojit::compile(&text, &Options::new().simulated_cores(16)).unwrap();
    executable.run(&[Array::zeros(executable.signature().parameters()[0].shape()).view()]).unwrap();
    assert!(executable.last_profile().unwrap().steps[0].tasks >= 7);
}
