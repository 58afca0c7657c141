package alerts

import (
	"context"
	"net/http"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
)

// HeartbeatEvery is the period to give the service that watches for the heartbeat.
const HeartbeatEvery = time.Minute

const heartbeatTimeout = 10 * time.Second

var heartbeats = httpcall.New(1)

// Beat calls the heartbeat URL, unless an alert cannot be sent: silence is then
// the only way left to tell. It may run beside Check.
func (w *Watcher) Beat(ctx context.Context, address config.URL) {
	if address.IsZero() || w.stuck.Load() {
		return
	}
	limited, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	reply := heartbeats.Do(limited, httpcall.Request{Method: http.MethodGet, URL: address.Reveal()})
	if !reply.OK() && ctx.Err() == nil {
		w.parts.Log.Warn("the heartbeat was not taken", "url", address, "status", reply.Status, "error", reply.Err)
	}
}
