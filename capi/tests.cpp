// Calls every function of the header from C++, so that valgrind sees each handle made and freed.

#include <hlojit.h>

#include <cassert>
#include <cstring>
#include <memory>
#include <string>
#include <thread>

template <typename T> std::unique_ptr<T, void (*)(T *)> own(T *handle, void (*release)(T *)) {
    return {handle, release};
}

// Each replica doubles its number for as long as the sum over the replicas is below 100.
static const std::string MODULE = R"(
    add { a = s32[] parameter(0) b = s32[] parameter(1) ROOT c = s32[] add(a, b) }
    double { a = s32[] parameter(0) ROOT b = s32[] add(a, a) }
    is_small {
      a = s32[] parameter(0)
      sum = s32[] all-reduce(a), replica_groups={}, to_apply=add
      ROOT small = pred[] compare(sum, s32[] constant(100)), direction=LT
    }
    ENTRY main { x = s32[] parameter(0) ROOT y = s32[] while(x), condition=is_small, body=double })";

static auto compile() {
    const auto options = own(hlojit_options_new(), hlojit_options_free);
    hlojit_options_set_replicas(options.get(), 2);
    hlojit_options_set_partitions(options.get(), 1);
    hlojit_options_set_threads(options.get(), 1);
    hlojit_options_set_memory_limit(options.get(), 1 << 20);
    hlojit_executable *executable;
    const hlojit_error *error = hlojit_compile(nullptr, MODULE.data(), MODULE.size(), options.get(), &executable);
    assert(!error);
    return own(executable, hlojit_executable_free);
}

static auto run(const hlojit_executable *executable, int32_t x, int32_t (&y)[2], const hlojit_run_options *options) {
    const hlojit_argument argument = {&x, sizeof x};
    const hlojit_result results[] = {{&y[0], sizeof y[0]}, {&y[1], sizeof y[1]}};
    const hlojit_buffers devices[] = {{&argument, 1, &results[0], 1}, {&argument, 1, &results[1], 1}};
    return own(hlojit_run(executable, devices, 2, options), hlojit_error_free);
}

int main() {
    assert(std::strchr(hlojit_version(), '.'));

    hlojit_executable *none;
    const auto refusal = own(hlojit_compile("a.hlo", "\n ?", 3, nullptr, &none), hlojit_error_free);
    assert(!none && refusal->kind == HLOJIT_ERROR_KIND_INVALID_MODULE && refusal->line == 2 && refusal->column == 2);
    assert(std::strstr(refusal->report, refusal->message));

    const auto owner = compile();
    const hlojit_executable *executable = owner.get();
    assert(hlojit_device_count(executable) == 2);
    assert(hlojit_parameter_count(executable) == 1 && hlojit_result_count(executable) == 1);
    assert(hlojit_parameter_info(executable, 0)->name == std::string("x"));
    assert(hlojit_result_info(executable, 0)->element_type == std::string("s32"));

    int32_t y[2];
    const auto hurried = own(hlojit_run_options_new(), hlojit_run_options_free);
    hlojit_run_options_set_seed(hurried.get(), 1);
    hlojit_run_options_set_timeout(hurried.get(), 10);
    assert(run(executable, 0, y, hurried.get())->kind == HLOJIT_ERROR_KIND_TIMED_OUT);

    const auto cancellation = own(hlojit_cancellation_new(), hlojit_cancellation_free);
    const auto stoppable = own(hlojit_run_options_new(), hlojit_run_options_free);
    hlojit_run_options_set_cancellation(stoppable.get(), cancellation.get());
    std::thread endless([&] {
        int32_t never[2];
        assert(run(executable, 0, never, stoppable.get())->kind == HLOJIT_ERROR_KIND_CANCELLED);
    });
    assert(!run(executable, 3, y, nullptr) && y[0] == 96 && y[1] == 96);
    hlojit_cancel(cancellation.get());
    endless.join();

    hlojit_options_set_threads(nullptr, 1);
    hlojit_cancel(nullptr);
    hlojit_executable_free(nullptr);
    hlojit_error_free(nullptr);
}
