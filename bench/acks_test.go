package bench

import (
	"fmt"
	"testing"

	"github.com/cmsgate/cmsgate/internal/harness"
)

func startGateway(tb testing.TB) system {
	tb.Helper()
	g := harness.Start(tb, harness.InProcess, downConfig(tb))
	return system{g.Process, g.Address}
}

// measureAcks adds one run's figures for a new process.
func measureAcks(b *testing.B, f figures, name string, start func(testing.TB) system, connections int, item func() int) {
	b.Helper()
	scoped(b, func(tb testing.TB) {
		s := start(tb)
		result := standardLoad(tb, s.address, connections, item)
		f.add(name, result.rate())
		f.add(name+" p99", milliseconds(result.percentile(99)))
		f.add(name+" memory", memory(tb, s.PID(), "VmHWM"))
	})
}

// scattered is the worst case: each item lands at a random place in the indexes of keys and URLs.
const scattered = "cmsgate, random item ids"

func BenchmarkAcks(b *testing.B) {
	for _, c := range []struct {
		connections int
		target      float64
	}{{64, 4}, {1, 1}} {
		f := figures{}
		for range rounds {
			measureAcks(b, f, "ceiling", startCeiling, c.connections, nextItem)
			measureAcks(b, f, "textbook", startTextbook, c.connections, nextItem)
			measureAcks(b, f, "cmsgate", startGateway, c.connections, nextItem)
			measureAcks(b, f, scattered, startGateway, c.connections, randomItem)
		}
		fmt.Printf("Acks at %d connections, one webhook destination that is down\n", c.connections)
		for _, name := range []string{"ceiling", "textbook", "cmsgate", scattered} {
			show(name, f.of(name), fmt.Sprintf("acks/s, p99 %s ms", round(f.of(name+" p99"))))
		}
		atLeast("acks, against textbook", f.of("cmsgate")/f.of("textbook"), "x", c.target)
		atLeast("  with random item ids", f.of(scattered)/f.of("textbook"), "x", c.target)
		if c.connections > 1 {
			atMost("p99, against textbook", f.of("cmsgate p99")/f.of("textbook p99"), "x", 0.25)
			atMost("peak memory", f.of("cmsgate memory"), "MiB", 100)
		}
	}
}
