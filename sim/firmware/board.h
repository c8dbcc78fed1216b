/* What the firmware needs from a board. board.cpp simulates one. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

int32_t adc_read(void);
void stream_send(uint32_t tdata, int tlast);
uint64_t stream_receive(void);
uint32_t bus_read(void *context, uint32_t offset);
void bus_write(void *context, uint32_t offset, uint32_t word);

int firmware(uint8_t *update, size_t size);

#ifdef __cplusplus
}
#endif
