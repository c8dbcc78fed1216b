/* Watches a pump, with no floating point. */
#include <stdio.h>

#include "board.h"
#include "pump.h"

static int alarm_now(void)
{
    int32_t counts[pump_INPUTS], codes[pump_INPUTS];
    int64_t outputs[pump_OUTPUTS];
    for (int i = 0; i < pump_INPUTS; i++) counts[i] = adc_read();
    pump_encode(counts, codes);
    for (int i = 0; i < pump_INPUTS; i++) stream_send((uint32_t)codes[i], i == pump_INPUTS - 1);
    for (int i = 0; i < pump_OUTPUTS; i++) outputs[i] = pump_output_code(stream_receive());
    return pump_decide(outputs);
}

static void watch(const char *when)
{
    int alarms = 0;
    for (int sample = 0; sample < 200; sample++) alarms += alarm_now();
    printf("%s: %s in %d of 200 samples\n", when, pump_class_name(1), alarms);
}

int firmware(uint8_t *update, size_t size)
{
    const pump_port port = {bus_read, bus_write, NULL};
    watch("new pump");

    update[100] ^= 1; /* as if the download had gone wrong */
    if (pump_load(&port, update, size) != pump_DAMAGED) return 1;
    update[100] ^= 1;
    puts("refused a damaged update");
    watch("worn pump, old weights");

    /* The same two calls, repeated now and then, scrub the weights. */
    if (pump_check(&port, update, size) != pump_DIFFERS) return 1;
    if (pump_load(&port, update, size) != pump_OK) return 1;
    watch("worn pump, new weights");
    return pump_check(&port, update, size) != pump_OK;
}
