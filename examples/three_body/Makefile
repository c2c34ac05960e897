# Builds main.c against the static library and runs it. `make LINK=shared` takes the shared one.
ROOT = ../..
LINK = static
LIBRARIES = $(ROOT)/target/release
CARGO_FLAGS = --release --package hlojit-capi
CFLAGS ?= -O2
OUT = $(ROOT)/target/three_body

static = $(LIBRARIES)/libhlojit.a -lm -lpthread -ldl
shared = -L$(LIBRARIES) -lhlojit -Wl,-rpath,"$(abspath $(LIBRARIES))"

.PHONY: run program
run: program
	$(OUT)/$(LINK)

program:
	cargo build $(CARGO_FLAGS)
	mkdir -p $(OUT)
	od -An -v -td1 three_body.hlo | sed 's/[0-9][0-9]*/&,/g' > $(OUT)/three_body.inc
	$(CC) $(CFLAGS) -I$(ROOT)/capi/include -I$(OUT) main.c $($(LINK)) -o $(OUT)/$(LINK)
