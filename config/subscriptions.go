package config

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
)

// minSealingSecret keeps a copy of the database from being worth a guessing attack.
const minSealingSecret = 16

// Subscriptions switches on the REST Hooks API.
type Subscriptions struct {
	// Secret seals each subscription's URL and signing secret. The first seals; any opens.
	Secret    []Secret `yaml:"secret" required:"true"`
	MaxPerKey int      `yaml:"max_per_key" min:"1"`
	// Allow lists the ranges that targets may be in, over HTTP too, though they are not public.
	Allow []Network `yaml:"allow"`
	// Policy applies to each subscription.
	Policy `yaml:",inline"`
}

func decodeSubscriptions(root *Section) (*Subscriptions, error) {
	node, at := root.find("subscriptions")
	if node == nil {
		return nil, nil
	}
	section := &Section{node: node, at: at, dir: root.dir, env: root.env, kind: Stream}
	subscriptions := &Subscriptions{MaxPerKey: 100, Policy: DefaultPolicy(Stream)}
	// Few calls each, so that targets that hang cannot take up all of a worker.
	subscriptions.Concurrency = 4
	if err := section.Decode(subscriptions); err != nil {
		return nil, err
	}
	if len(subscriptions.Secret) == 0 || slices.ContainsFunc(subscriptions.Secret, func(s Secret) bool { return len(s) < minSealingSecret }) {
		return nil, section.Errorf("secret", "must have at least %d characters; make one with: openssl rand -hex 32", minSealingSecret)
	}
	// The rules between a policy's keys are those of any destination.
	asDestination := Destination{Policy: subscriptions.Policy, Section: section}
	err := asDestination.validate(nil)
	subscriptions.Policy = asDestination.Policy
	return subscriptions, err
}

// Network is a range of addresses, written "10.0.0.0/8", or a single address.
type Network netip.Prefix

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(written)
	if address, single := netip.ParseAddr(written); single == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return errors.New("must be an address or a range, such as 10.0.0.7 or 10.0.0.0/24")
	}
	*n = Network(prefix)
	return nil
}
