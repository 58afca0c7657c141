package adapters

import (
	"context"
	"iter"
	"net/http"
	"time"

	"github.com/cmsgate/cmsgate/config"
)

// History is a Source whose CMS keeps a log of the webhooks that it sent.
type History interface {
	// Webhooks lists all that are set up at the CMS, whoever receives them.
	Webhooks(ctx context.Context, access HistoryAccess) ([]Webhook, error)
	// Deliveries yields what one webhook was sent since a time, newest first.
	// An error is the last thing yielded.
	Deliveries(ctx context.Context, access HistoryAccess, webhookID string, since time.Time) iter.Seq2[PastDelivery, error]
}

// HistoryAccess is given per call, because a management token can do far more
// than a gateway should be able to.
type HistoryAccess struct {
	Token config.Secret
	// Instance and URL, if set, replace the site and the management address
	// that follow from the source's config.
	Instance string
	URL      config.URL
}

// Webhook is one subscription at the CMS.
type Webhook struct {
	ID   string
	Name string
	URL  config.URL
}

// PastDelivery is one entry of a History.
type PastDelivery struct {
	ID string
	// Header and Payload are what Source.Parse takes.
	Header  http.Header
	Payload []byte
	// Time is when the CMS queued it.
	Time      time.Time
	Succeeded bool
}
