package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// shortestMasked keeps a path such as "/in" from blotting out ordinary words.
const shortestMasked = 6

// Redactor masks known secrets in text that came from elsewhere, such as a
// reply that echoes its request.
type Redactor struct {
	secrets []string
}

// AddSecret makes the redactor mask a secret, and the credential in a header
// value such as "Bearer abc".
func (r *Redactor) AddSecret(secret Secret) {
	r.add(secret.Reveal())
	if _, credential, found := strings.Cut(secret.Reveal(), " "); found {
		r.add(credential)
	}
}

// AddURL makes the redactor mask all of an address but its origin.
func (r *Redactor) AddURL(address URL) {
	whole := address.Reveal()
	password, _ := whole.User.Password()
	r.add(password, whole.Path, whole.EscapedPath(), whole.RawQuery)
	for segment := range strings.SplitSeq(whole.Path, "/") {
		if len(segment) >= 2*shortestMasked {
			r.add(segment)
		}
	}
	for _, values := range whole.Query() {
		r.add(values...)
	}
}

// maskVariables treats each variable in a Tree as a secret, since a Tree has no other way to hold one.
func (s *Section) maskVariables(node *yaml.Node) {
	for _, reference := range variable.FindAllString(node.Value, -1) {
		value, _ := s.env.expand(reference) // Decoding reports a variable that is not set.
		s.AddSecret(Secret(strings.TrimSpace(value)))
	}
	for _, child := range node.Content {
		s.maskVariables(child)
	}
}

func (r *Redactor) add(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) >= shortestMasked {
			r.secrets = append(r.secrets, secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`))
		}
	}
	// Longest first, so that a part is not masked before its whole.
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	r.secrets = slices.Compact(r.secrets)
}

// Redact returns text with every known secret masked.
func (r *Redactor) Redact(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return text
}
