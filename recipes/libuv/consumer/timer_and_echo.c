/* A timer fires, then a client sends a message to a server on loopback and reads it back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#define MUST(call) must(call, #call)

static char message[] = "hello through uv.dll";
static char echoed[sizeof message];
static size_t echoed_size;
static uv_tcp_t server, peer, client;

static void must(int status, const char *call) {
  if (status < 0) {
    fprintf(stderr, "%s: %s\n", call, uv_strerror(status));
    exit(1);
  }
}

static void allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  *buffer = uv_buf_init(malloc(sizeof message), sizeof message);
}

static void on_written(uv_write_t *request, int status) {
  MUST(status);
  free(request->data);
  free(request);
}

static void send_back(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  if (size <= 0) {
    free(buffer->base);
    if (size < 0) uv_close((uv_handle_t *)stream, NULL);
    return;
  }
  uv_write_t *request = malloc(sizeof *request);
  uv_buf_t received = uv_buf_init(buffer->base, (unsigned)size);
  request->data = buffer->base;
  MUST(uv_write(request, stream, &received, 1, on_written));
}

static void on_connection(uv_stream_t *listener, int status) {
  MUST(status);
  MUST(uv_tcp_init(listener->loop, &peer));
  MUST(uv_accept(listener, (uv_stream_t *)&peer));
  MUST(uv_read_start((uv_stream_t *)&peer, allocate, send_back));
  uv_close((uv_handle_t *)listener, NULL);
}

static void collect(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  MUST((int)size);
  if (echoed_size + size > sizeof echoed) MUST(UV_EMSGSIZE);
  memcpy(echoed + echoed_size, buffer->base, size);
  free(buffer->base);
  echoed_size += size;
  if (echoed_size == sizeof echoed) uv_close((uv_handle_t *)stream, NULL);
}

static void on_connected(uv_connect_t *request, int status) {
  uv_write_t *writing = calloc(1, sizeof *writing);
  uv_buf_t text = uv_buf_init(message, sizeof message);
  MUST(status);
  MUST(uv_read_start(request->handle, allocate, collect));
  MUST(uv_write(writing, request->handle, &text, 1, on_written));
}

static void on_timer(uv_timer_t *timer) {
  static uv_connect_t request;
  struct sockaddr_in address;
  int size = sizeof address;
  MUST(uv_ip4_addr("127.0.0.1", 0, &address));
  MUST(uv_tcp_init(timer->loop, &server));
  MUST(uv_tcp_bind(&server, (struct sockaddr *)&address, 0));
  MUST(uv_listen((uv_stream_t *)&server, 1, on_connection));
  MUST(uv_tcp_getsockname(&server, (struct sockaddr *)&address, &size));
  MUST(uv_tcp_init(timer->loop, &client));
  MUST(uv_tcp_connect(&request, &client, (struct sockaddr *)&address, on_connected));
  uv_close((uv_handle_t *)timer, NULL);
}

int main(void) {
  uv_timer_t timer;
  MUST(uv_timer_init(uv_default_loop(), &timer));
  MUST(uv_timer_start(&timer, on_timer, 20, 0));
  MUST(uv_run(uv_default_loop(), UV_RUN_DEFAULT));
  printf("libuv %s echoed: %.*s\n", uv_version_string(), (int)echoed_size, echoed);
  return uv_version() != UV_VERSION_HEX || memcmp(echoed, message, sizeof message) != 0;
}
