package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

var runners = []harness.Runner{harness.InProcess, harness.Asynq}

// BenchmarkDeliveries counts from the first request to the last delivery, so it includes the acks.
func BenchmarkDeliveries(b *testing.B) {
	f := figures{}
	for range rounds {
		measureAcks(b, f, "textbook", startTextbook, 64, nextItem)
		for _, runner := range runners {
			scoped(b, func(tb testing.TB) {
				receiver := newCounter(tb, 0)
				result := standardLoad(tb, harness.Start(tb, runner, hookConfig(receiver.url, 64)).Address, 64, nextItem)
				receiver.await(tb, result.accepted)
				f.add(string(runner), float64(result.accepted)/time.Since(result.started).Seconds())
			})
		}
	}
	fmt.Println("Events received and delivered, concurrency 64")
	show("textbook", f.of("textbook"), "acks/s")
	for n, runner := range runners {
		show(string(runner), f.of(string(runner)), "events/s")
		atLeast(string(runner)+", against textbook's acks", f.of(string(runner))/f.of("textbook"), "x", []float64{1.5, 1}[n])
	}
}

func BenchmarkLatency(b *testing.B) {
	fmt.Println("One event at a time, p50")
	var loneAck float64
	scoped(b, func(tb testing.TB) { loneAck = timeEach(tb, startGateway(tb).address, nil) })
	show("a lone ack", loneAck, "ms")
	for _, runner := range runners {
		scoped(b, func(tb testing.TB) {
			receiver := newCounter(tb, 0)
			took := timeEach(tb, harness.Start(tb, runner, hookConfig(receiver.url, 16)).Address, receiver.arrivals)
			if runner == harness.Asynq {
				atMost("send to receiver, asynq", took, "ms", 50)
				return
			}
			show("send to receiver, in-process", took, "ms")
			atMost("the same, against a lone ack", took/loneAck, "x", 3)
		})
	}
}

// timeEach returns the median time from sending an event to an idle gateway
// until it arrives, or with no arrivals until its answer.
func timeEach(tb testing.TB, address string, arrivals <-chan time.Time) float64 {
	tb.Helper()
	conn := dial(tb, address)
	var times []float64
	for _, request := range requests(tb, 301, bothCMSs, randomItem) {
		time.Sleep(5 * time.Millisecond)
		sent := time.Now()
		_, err := conn.post(request)
		require.NoError(tb, err)
		ended := time.Now()
		if arrivals != nil {
			ended = <-arrivals
		}
		times = append(times, milliseconds(ended.Sub(sent)))
	}
	return median(times)
}

// BenchmarkWorkers makes the workers the bottleneck: each takes two batches at a time.
func BenchmarkWorkers(b *testing.B) {
	fmt.Println("A receiver that takes 100 ms; worker_concurrency 2")
	var previous float64
	for _, workers := range []int{1, 2, 4} {
		scoped(b, func(tb testing.TB) {
			receiver := newCounter(tb, 100*time.Millisecond)
			g := harness.New(tb, harness.InProcess, hookConfig(receiver.url, 256)+
				fmt.Sprintf("queue: {redis: %q, worker_concurrency: 2}\n", testserver.StartRedis(tb).URL()))
			g.Serve()
			load(tb, g.Address, 64, requests(tb, 20_000, bothCMSs, randomItem))
			for range workers {
				g.StartWorker()
			}
			receiver.rate(2 * time.Second)
			rate := receiver.rate(runTime)
			show(fmt.Sprint(workers, " workers"), rate, "events/s")
			if previous != 0 {
				atLeast("against half as many", rate/previous, "x", 1.8)
			}
			previous = rate
		})
	}
}
