package alerts

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/operate"
)

// repeatedRefusals is how many 401s with no delivery between them are more than a stray request.
const repeatedRefusals = 3

// Sign is what one look shows of one possible trouble. Trouble with no sign is over.
type Sign struct {
	// Key names the trouble, and stays the same while it lasts.
	Key string
	// Message describes the trouble. Without one the sign only says that it may
	// not be over, as after a restart, when nothing has been tried yet.
	Message string
	// Patience is how long the trouble must be seen without a break.
	Patience time.Duration
}

type signs []Sign

// add notes trouble that is present, or else one that cannot be ruled out.
func (s *signs) add(present, possible bool, sign Sign) {
	if present {
		*s = append(*s, sign)
	} else if possible {
		*s = append(*s, Sign{Key: sign.Key})
	}
}

func (w *Watcher) signsIn(status *operate.Status, settings config.Alerts, now time.Time) (found signs) {
	free := status.Storage.FreeBytes
	// The margin keeps a growing and shrinking WAL from making the alert come and go.
	found.add(free < operate.LowDisk, free < 2*operate.LowDisk, Sign{
		Key: "disk", Message: fmt.Sprintf("Only %s of disk is left. Once it is full, webhooks are refused.", humanize.IBytes(free)),
	})
	for _, source := range status.Sources {
		w.addRefusals(&found, source, status)
		found.add(source.Held > 0 && now.Sub(source.HeldSince) > settings.HeldAfter, false, Sign{
			Key: "held/" + source.Name,
			Message: fmt.Sprintf("Source %s has held events since %s. Publish the site, and subscribe its endpoint to site.deployed.",
				source.Name, source.HeldSince.Format(time.RFC3339)),
		})
	}
	var stalled string
	var untried bool
	for _, d := range status.Destinations {
		addDestination(&found, d, settings.After)
		if d.Health == operate.Stalled {
			stalled = d.LastError
		}
		dispatched := d.Health != operate.Paused && d.Health != operate.Disabled
		untried = untried || dispatched && d.Backlog > 0 && d.LastSuccess.IsZero() && d.FailingSince.IsZero()
	}
	found.add(stalled != "", untried, Sign{Key: "workers", Message: "No worker is taking tasks: " + stalled, Patience: settings.After})
	return found
}

func addDestination(found *signs, d operate.DestinationStatus, patience time.Duration) {
	// One job that keeps failing among successes is not an outage: a success resets FailingSince.
	failing := !d.FailingSince.IsZero()
	found.add(failing && (d.Health == operate.Down || d.Health == operate.Failing), failing || d.Health != operate.Healthy, Sign{
		Key: "down/" + d.Name, Message: fmt.Sprintf("Destination %s is down: %s", d.Name, d.LastError), Patience: patience,
	})
	found.add(d.Health == operate.Disabled, false, Sign{
		Key:     "disabled/" + d.Name,
		Message: fmt.Sprintf("Destination %s answered 410 Gone and is disabled. It keeps its backlog until `cmsgate resume %[1]s`.", d.Name),
	})
	found.add(d.DeadLetters > 0, d.AtLeast, Sign{
		Key:     "dead/" + d.Name,
		Message: fmt.Sprintf("Destination %s has %s. Send them again with `cmsgate retry`.", d.Name, english.Plural(int(d.DeadLetters), "dead letter", "")),
	})
}

func (w *Watcher) addRefusals(found *signs, source operate.SourceStatus, status *operate.Status) {
	var count int64
	var cause string
	for _, refusal := range status.Refusals {
		if refusal.Source == source.Name && refusal.Status == http.StatusUnauthorized {
			count, cause = count+refusal.Count, cmp.Or(cause, refusal.Message)
		}
	}
	refusing := source.Health == operate.Refusing
	if !refusing {
		w.forgiven[source.Name] = count
	}
	key := "refusing/" + source.Name
	// Only a delivery that gets through shows that the secret is right again.
	open := w.open[key]
	found.add(count-w.forgiven[source.Name] >= repeatedRefusals, open != nil && (refusing || source.LastReceived.Before(open.sinceTime())), Sign{
		Key: key, Message: fmt.Sprintf("Source %s keeps refusing webhooks with 401; was its secret rotated? The latest: %s", source.Name, cause),
	})
}
