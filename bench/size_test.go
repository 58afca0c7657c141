package bench

import (
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/webhook"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/store"
)

// stock describes the events that a data directory is filled with.
type stock struct {
	events  int
	sources []string
	item    func() int
	// age is how long ago the first was received; the rest follow a millisecond apart.
	age time.Duration
}

// among returns a random choice of so many items, scattered over the same range as the load's.
func among(items int) func() int {
	return func() int { return 1 + mathrand.IntN(items)*(itemRange/items) }
}

// fill stores events through the gateway's own code, without HTTP and in large transactions.
func fill(tb testing.TB, g *harness.Gateway, s stock) {
	tb.Helper()
	const batch = 20_000
	registry := app.Registry{Sources: []adapters.Type{willo.Type, agility.Type}, Destinations: []destinations.Type{webhook.Type}}
	plan, err := registry.Load(filepath.Join(g.Dir, "cmsgate.yaml"))
	require.NoError(tb, err)
	gateway, err := app.Open(tb.Context(), plan, slog.New(slog.DiscardHandler))
	require.NoError(tb, err)
	defer func() { require.NoError(tb, gateway.Close()) }()
	require.NoError(tb, gateway.DB.Write(tb.Context(), func(tx *store.Tx) error { return tx.Exec(`PRAGMA cache_size = -1000000`) }))

	var writer errgroup.Group
	writer.SetLimit(1)
	first := time.Now().Add(-s.age)
	for done := 0; done < s.events; done += batch {
		arrivals := make([]*dedupe.Arrival, min(batch, s.events-done))
		for n := range arrivals {
			source, _ := gateway.Ingest.Source(s.sources[n%len(s.sources)])
			arrivals[n] = ingest.ArrivalOf(source, publish(tb, source.Name, s.item(), first.Add(time.Duration(done+n)*time.Millisecond)))
		}
		writer.Go(func() error {
			return gateway.DB.Write(tb.Context(), func(tx *store.Tx) error {
				for _, arrival := range arrivals {
					if _, err := gateway.Ingest.Admit(tx, arrival); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
	require.NoError(tb, writer.Wait())
	// A gateway that had received these would have counted them as they came.
	for more := true; more; {
		more, err = dedupe.Tally(tb.Context(), gateway.DB)
		require.NoError(tb, err)
	}
}

func BenchmarkSize(b *testing.B) {
	fmt.Println("Acks at 64 connections on a large database, against an empty one")
	for _, c := range []struct {
		name    string
		stock   stock
		waiting bool
	}{
		{"1,000,000 jobs waiting, spread out", stock{1_000_000, bothCMSs, randomItem, 2 * time.Hour}, true},
		{"1,000,000 jobs waiting, on one item", stock{1_000_000, []string{"blog"}, among(1), 2 * time.Hour}, true},
		{"5,000,000 events stored, on 200,000 items", stock{5_000_000, bothCMSs, among(100_000), 2 * time.Hour}, false},
	} {
		scoped(b, func(tb testing.TB) {
			g := harness.New(tb, harness.InProcess, harness.BothSources)
			if c.waiting {
				g.Configure(downConfig(tb))
			}
			fill(tb, g, c.stock)
			g.Configure(downConfig(tb))
			f := figures{}
			for range rounds {
				measureAcks(b, f, "empty", startGateway, 64, nextItem)
				measureAcks(b, f, "large", func(testing.TB) system {
					started := time.Now()
					g.Serve()
					f.add("start-up", time.Since(started).Seconds())
					return system{g.Process, g.Address}
				}, 64, nextItem)
				g.Kill()
			}
			atLeast(c.name, 100*f.of("large")/f.of("empty"), "%", 70)
			atMost("  peak memory", f.of("large memory"), "MiB", 100)
			atMost("  start-up, after kill -9 under load", f.of("start-up"), "s", 1)
		})
	}
}

func BenchmarkIdle(b *testing.B) {
	const window = 10 * time.Second
	fmt.Println("Idle, in-process")
	s := startGateway(b)
	before := cpuTime(b, s.PID())
	time.Sleep(window)
	atMost("processor", 100*float64(cpuTime(b, s.PID())-before)/float64(window), "% of a core", 1)
	atMost("memory", memory(b, s.PID(), "VmRSS"), "MiB", 30)
	show("  of it not mapped from the program's own file", memory(b, s.PID(), "RssAnon"), "MiB")
}
