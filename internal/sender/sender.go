// Package sender plays a CMS: it signs a webhook and posts it to a gateway.
package sender

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/gateway"
)

// timeout is Willo's.
const timeout = 10 * time.Second

// Sender posts as one source.
type Sender struct {
	Adapter adapters.Source
	hook    *url.URL
	client  *httpcall.Client
}

// New returns a sender to a source of the gateway at base. It keeps up to connections open.
func New(base *url.URL, source string, adapter adapters.Source, connections int) *Sender {
	return &Sender{Adapter: adapter, hook: base.JoinPath("/hooks", source), client: httpcall.New(connections)}
}

// Reply is the gateway's answer.
type Reply struct {
	Code int
	gateway.Answer
	gateway.Problem
}

// Send makes up a webhook and posts it.
func (s *Sender) Send(ctx context.Context, sample adapters.Sample) (Reply, error) {
	body, err := s.Adapter.Sample(sample)
	if err != nil {
		return Reply{}, err
	}
	return s.Post(ctx, body, rand.Text())
}

// Post signs a body and posts it. An error means that no gateway answered.
func (s *Sender) Post(ctx context.Context, body []byte, deliveryID string) (Reply, error) {
	signed, err := s.Adapter.Sign(body, deliveryID, time.Now())
	if err != nil {
		return Reply{}, err
	}
	return s.PostSigned(ctx, signed)
}

// PostSigned posts a request as it is.
func (s *Sender) PostSigned(ctx context.Context, signed adapters.Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	address := s.hook.JoinPath(signed.Token)
	if address.Path[0] != '/' {
		address.Path = "/" + address.Path
	}
	answer := s.client.Do(ctx, httpcall.Request{Method: http.MethodPost, URL: address, Header: signed.Header, Body: signed.Body})
	if answer.Err != nil {
		return Reply{}, answer.Err
	}
	reply := Reply{Code: answer.Status}
	if json.Unmarshal(answer.Body, &reply) != nil {
		return reply, fmt.Errorf("HTTP %d, with a body that is not a gateway's", answer.Status)
	}
	return reply, nil
}

// Close ends the idle connections.
func (s *Sender) Close() { s.client.Transport.CloseIdleConnections() }
