//! `send` and `recv`.

use super::{assert_fails, check, module, one_each};
use crate::support::run_on_scalars;
use hlojit::{Array, ArrayRef, RunOptions};
use hlojit_test::{Test, literal};

fn route(channel: u32, pairs: &str) -> String {
    format!("channel_id={channel}, frontend_attributes={{_xla_send_recv_source_target_pairs={pairs}}}")
}

#[test]
fn messages_keep_their_order_within_a_channel() {
    let (ring, chain) = (route(1, "{{0,1},{1,2},{2,0}}"), route(2, "\"{{0, 1}, {2, 2}}\""));
    let body = format!(
        "x = T[N] parameter(0)  y = T[N] parameter(1)  t = token[] after-all()
         early = (T[N], u32[], token[]) recv(t), {chain}
         s1 = (T[N], u32[], token[]) send(x, t), {ring}
         s2 = (T[N], u32[], token[]) send(y, t), {ring}
         s3 = (T[N], u32[], token[]) send(y, t), {chain}
         sent = token[] send-done(s3), channel_id=2
         a = (T[N], token[]) recv-done(early), channel_id=2
         r1 = (T[N], u32[], token[]) recv(t), {ring}
         b = (T[N], token[]) recv-done(r1), channel_id=1
         r2 = (T[N], u32[], token[]) recv(t), {ring}
         c = (T[N], token[]) recv-done(r2), channel_id=1
         r = tuple(a, b, c)"
    );
    check(3, 1, &body);
    check(2, 3, &body);
}

#[test]
fn a_run_never_receives_what_an_earlier_one_left_unread() {
    let ring = route(1, "{{0,1},{1,0}}");
    let body = format!(
        "x = s32[] parameter(0)  t = token[] after-all()
         read = (s32[], u32[], token[]) send(x, t), {ring}
         unread = (s32[], u32[], token[]) send(x, t), {ring}
         start = (s32[], u32[], token[]) recv(t), {ring}
         r = (s32[], token[]) recv-done(start), channel_id=1"
    );
    let executable = Test::new(module("s32", &body)).replicas(2).compile().unwrap();
    for x in 1..4 {
        let results =
            executable.run_on_devices(&[[ArrayRef::scalar(&x)], [ArrayRef::scalar(&0)]], &RunOptions::new()).unwrap();
        assert_eq!(results[1], [Array::scalar(x)]);
    }
}

#[test]
fn a_receive_may_be_carried_round_a_loop() {
    let ring = route(0, "{{0,1},{1,0}}");
    let text = format!(
        "HloModule m
         more {{
           s = (u32[], (u32[], u32[], token[])) parameter(0)
           i = get-tuple-element(s), index=0
           ROOT r = compare(i, u32[] constant(50)), direction=LT
         }}
         step {{
           s = (u32[], (u32[], u32[], token[])) parameter(0)
           i = get-tuple-element(s), index=0
           pending = get-tuple-element(s), index=1
           t = token[] after-all()
           sent = (u32[], u32[], token[]) send(i, t), {ring}
           done = (u32[], token[]) recv-done(pending), channel_id=0
           j = get-tuple-element(done), index=0
           next = (u32[], u32[], token[]) recv(t), {ring}
           ROOT r = tuple(add(add(i, j), u32[] constant(1)), next)
         }}
         ENTRY e {{
           first = (u32[], u32[], token[]) recv(token[] after-all()), {ring}
           end = while(tuple(u32[] replica-id(), first)), condition=more, body=step
           ROOT r = get-tuple-element(end), index=0
         }}"
    );
    let test = Test::new(text).replicas(2);
    test.assert_device_results(&[(); 2].map(|()| [literal("u32[] 95")]));
    test.assert_matches_interpreter();
}

#[test]
fn a_receive_that_cannot_be_served_is_reported() {
    let receive = |attributes: &str| {
        let start = format!("a = (f32[], u32[], token[]) recv(token[] after-all()), {attributes}");
        module("f32", &format!("{start} r = (f32[], token[]) recv-done(a), channel_id=1"))
    };
    assert_fails(2, &receive(&route(1, "{{0,1}}")), "deadlock");
    assert_fails(1, &receive(&route(1, "{{0,0}}")), "deadlock");
    assert_fails(2, &receive(&route(1, "{{0,2}}")), "names replica 2");
    assert_fails(2, &receive(&route(1, "{{0,1},{1,1}}")), "repeats a source or a target");
    assert_fails(2, &receive(&route(1, "{{0,1,1}}")), "of the form");
    assert_fails(2, &receive("channel_id=1"), "without the frontend attribute");
    assert_fails(2, &receive("channel_id=1, is_host_transfer=true"), "host transfer");
}

#[test]
fn a_receive_may_not_overtake_another_on_its_channel() {
    let start = format!("(u32[], u32[], token[]) recv(order), {}", route(1, "{{0,1}}"));
    let receives = format!(
        "order = token[] after-all()
         early = {start}
         late = {start}
         second_done = (u32[], token[]) recv-done(late), channel_id=1
         first_done = (u32[], token[]) recv-done(early), channel_id=1
         y = get-tuple-element(first_done), index=0"
    );
    assert_fails(2, &one_each(["y = copy(x)", &receives]), "must come after `first_done`");
}

#[test]
fn a_sender_waits_for_a_full_channel_and_fails_if_it_stays_full() {
    // A channel holds 16 of these messages.
    let executable = Test::new(include_str!("../../mpi/flood.hlo")).replicas(2).compile().unwrap();
    let run = |sent, received| run_on_scalars(&executable, &[sent, received], &RunOptions::new());
    assert_eq!(run(19, 3).unwrap()[1], [19 + 18 + 17]);
    let message = run(i32::MAX, 1).unwrap_err().to_string();
    assert!(message.contains("device 0 waits in send `flood`") && message.contains("16 unread messages"), "{message}");
}

#[test]
fn the_interpreter_has_the_same_limit() {
    // The messages share their memory there, since the array does not change.
    let text = format!(
        "HloModule m
         same {{
           x = f32[8388608] parameter(0)
           s = (f32[8388608], u32[], token[]) send(x, token[] after-all()), {}
           ROOT y = copy(x)
         }}
         always {{ x = f32[8388608] parameter(0)  ROOT yes = pred[] constant(true) }}
         ENTRY e {{ x = f32[8388608] parameter(0)  ROOT r = while(x), condition=always, body=same }}",
        route(1, "{{0,0}}")
    );
    let zeros = Array::zeros(&hlojit::ArrayShape::new(hlojit::ElementType::F32, &[8_388_608]));
    let outcome = hlojit_interpreter::run(&hlojit_parser::parse(&text).unwrap(), &Default::default(), &[vec![zeros]]);
    let message = outcome.err().unwrap().to_string();
    assert!(message.contains("16 unread messages"), "{message}");
}

#[test]
fn the_validation_attribute_is_honoured_or_refused() {
    let exchange = |validation: &str| {
        let marked = route(1, &format!("{{{{0,0}}}}, _xla_send_recv_validation=\"{validation}\""));
        let plain = route(1, "{{0,0}}");
        Test::new(format!(
            "x = s32[] constant(7)  y = s32[] constant(8)  t = token[] after-all()
             skipped = (s32[], u32[], token[]) send(x, t), {marked}
             sent = (s32[], u32[], token[]) send(y, t), {plain}
             r1 = (s32[], u32[], token[]) recv(t), {marked}
             a = (s32[], token[]) recv-done(r1), channel_id=1
             r2 = (s32[], u32[], token[]) recv(t), {plain}
             b = (s32[], token[]) recv-done(r2), channel_id=1
             r = tuple(a, b)"
        ))
    };
    exchange("invalid").assert_results(&[Array::scalar(0), Array::scalar(8)]);
    exchange("invalid").assert_matches_interpreter();
    let error = exchange("{{1,7}}").compile().unwrap_err();
    assert!(error.line() == Some(2) && error.message().contains("_xla_send_recv_validation"), "{error}");
}
