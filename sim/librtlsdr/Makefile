# Builds the stand-in under both names by which programs look for librtlsdr.
OUT ?= build
CFLAGS ?= -O2
SOURCES = air.c control.c settings.c stream.c

$(OUT)/librtlsdr.so.0: $(SOURCES) standin.h
	mkdir -p $(OUT)
	$(CC) -std=c99 -D_POSIX_C_SOURCE=200809L -Wall -Wextra -pedantic $(CFLAGS) \
		-fPIC -fvisibility=hidden -shared -Wl,-soname,librtlsdr.so.0 -o $@ $(SOURCES) -lm
	ln -sf librtlsdr.so.0 $(OUT)/librtlsdr.so

.PHONY: clean
clean:
	rm -f $(OUT)/librtlsdr.so $(OUT)/librtlsdr.so.0
