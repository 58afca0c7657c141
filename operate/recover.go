package operate

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/store"
)

// idsKept is the least time for which the ids of deliveries are remembered.
const idsKept = 7 * 24 * time.Hour

// RecoverRequest says whose history to read.
type RecoverRequest struct {
	Source   string `json:"source"`
	Token    string `json:"token"              doc:"A management token. It is used for this call, and neither stored nor logged." writeOnly:"true" minLength:"1"`
	Since    string `json:"since,omitempty"    doc:"How far back to read; by default 7d."`
	Instance string `json:"instance,omitempty" doc:"The instance's GUID, for a source with no api.guid."`
	Webhook  string `json:"webhook,omitempty"  doc:"A webhook's id or name; by default, those whose URL ends in /hooks/SOURCE."`
	DryRun   bool   `json:"dry_run,omitempty"`
}

// Recovered is what a history held.
type Recovered struct {
	Listed   int      `json:"listed"`
	Missing  int      `json:"missing"  doc:"Those that never arrived."`
	Verdicts Admitted `json:"verdicts" doc:"What became of the missing ones; all 0 in a dry run."`
}

// Recover reads a CMS's own log of webhooks, and takes in those that never arrived.
func (s *Service) Recover(ctx context.Context, request RecoverRequest, progress Progress) (result Recovered, err error) {
	source, err := s.source(request.Source)
	if err != nil {
		return result, err
	}
	history, kept := source.Adapter.(adapters.History)
	if !kept {
		return result, invalid("source %q is a %s site, which has no webhook history to read", source.Name, source.Provider)
	}
	since, err := parseSince(cmp.Or(request.Since, "7d"))
	if err != nil {
		return result, err
	}
	r := recovery{source: source, history: history, access: adapters.HistoryAccess{Token: config.Secret(strings.TrimSpace(request.Token)), Instance: request.Instance}}
	webhooks, err := r.webhooks(ctx, request.Webhook)
	if err != nil {
		return result, err
	}
	for _, id := range webhooks {
		if err := r.list(ctx, s.parts.DB, id, since, progress); err != nil {
			return result, err
		}
	}
	result.Listed, result.Missing = r.listed, len(r.missing)
	if request.DryRun {
		return result, nil
	}
	// Oldest first, as they would have come.
	slices.Reverse(r.missing)
	slices.SortStableFunc(r.missing, func(a, b *dedupe.Arrival) int { return a.Event.OccurredAt.Compare(b.Event.OccurredAt) })
	for arrivals := range slices.Chunk(r.missing, step) {
		if err := cmp.Or(s.admitAll(ctx, arrivals, &result.Verdicts), ctx.Err()); err != nil {
			return result, err
		}
		progress(result.Verdicts.String())
	}
	return result, nil
}

func (s *Service) admitAll(ctx context.Context, arrivals []*dedupe.Arrival, total *Admitted) error {
	return s.parts.DB.Write(ctx, func(tx *store.Tx) error {
		for _, arrival := range arrivals {
			if err := s.admit(tx, arrival, total); err != nil {
				return err
			}
		}
		return nil
	})
}

// recovery is one reading of a history.
type recovery struct {
	source  ingest.Source
	history adapters.History
	access  adapters.HistoryAccess
	listed  int
	missing []*dedupe.Arrival
}

// failure keeps the token out of an error that may quote the CMS's answer.
func (r *recovery) failure(err error) error {
	var redactor config.Redactor
	redactor.AddSecret(r.access.Token)
	return fault{ErrUpstream, "reading the webhook history: " + redactor.Redact(err.Error())}
}

func (r *recovery) webhooks(ctx context.Context, wanted string) (ids []string, err error) {
	all, err := r.history.Webhooks(ctx, r.access)
	if err != nil {
		return nil, r.failure(err)
	}
	hook := "/hooks/" + r.source.Name
	var others []string
	for _, webhook := range all {
		address := strings.ToLower(path.Clean(webhook.URL.Reveal().Path))
		// A token can follow the source's name.
		ours := strings.HasSuffix(address, hook) || strings.HasSuffix(path.Dir(address), hook)
		if wanted != "" {
			ours = strings.EqualFold(wanted, webhook.ID) || strings.EqualFold(wanted, webhook.Name)
		}
		if ours {
			ids = append(ids, webhook.ID)
		}
		others = append(others, fmt.Sprintf("%s (%q, to %s)", webhook.ID, webhook.Name, webhook.URL))
	}
	if len(ids) == 0 {
		return nil, notFound("no webhook at the CMS is %s; name one of: %s", cmp.Or(wanted, "sent to "+hook), cmp.Or(strings.Join(others, ", "), "(it has none)"))
	}
	return ids, nil
}

func (r *recovery) list(ctx context.Context, db *store.DB, webhook string, since time.Time, progress Progress) error {
	for past, err := range r.history.Deliveries(ctx, r.access, webhook, since) {
		if err != nil {
			return r.failure(err)
		}
		r.listed++
		// An event with no time of its own is ordered by when the CMS sent it, not by the present.
		arrival := ingest.ArrivalOf(r.source, adapters.Request{Header: past.Header, Body: past.Payload, Time: cmp.Or(past.Time, since)})
		arrival.Event.ReceivedAt = time.Now().UTC()
		seenAt, err := dedupe.FirstSeen(ctx, db, dedupe.IDs{Source: r.source.Name, EventID: arrival.Event.ID, DeliveryID: arrival.DeliveryID})
		if err != nil {
			return err
		}
		// Once its id is forgotten, only the order of its item can tell that a delivery did arrive.
		forgotten := past.Succeeded && time.Since(past.Time) > idsKept && !arrival.Event.Moves()
		if seenAt == 0 && !forgotten {
			r.missing = append(r.missing, arrival)
		}
		progress(fmt.Sprintf("%d listed, %d missing", r.listed, len(r.missing)))
	}
	return nil
}
