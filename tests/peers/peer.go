// Go's macaroon.v2 as a peer; README.md gives the interface.
package main

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"log"
	"os"

	"gopkg.in/macaroon.v2"
)

type request struct {
	Macaroons []string
	RootKey   string `json:"root_key"`
	Caveats   []string
	Party     *struct {
		ID, Key string
		Add     bool
		Caveats []string
	}
	Form string
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func addCaveats(m *macaroon.Macaroon, caveats []string) {
	for _, caveat := range caveats {
		check(m.AddFirstPartyCaveat([]byte(caveat)))
	}
}

func narrow(token *macaroon.Macaroon, r request) any {
	macaroons := []*macaroon.Macaroon{token}
	addCaveats(token, r.Caveats)
	if party := r.Party; party != nil {
		key, id := []byte(party.Key), []byte(party.ID)
		if party.Add {
			check(token.AddThirdPartyCaveat(key, id, "party.test"))
		}
		discharge := must(macaroon.New(key, id, "", macaroon.V2))
		addCaveats(discharge, party.Caveats)
		discharge.Bind(token.Signature())
		macaroons = append(macaroons, discharge)
	}
	if r.Form == "json" {
		return macaroons
	}
	var texts []string
	for _, m := range macaroons {
		texts = append(texts, base64.RawURLEncoding.EncodeToString(must(m.MarshalBinary())))
	}
	return texts
}

func main() {
	var r request
	check(json.NewDecoder(os.Stdin).Decode(&r))
	var macaroons []*macaroon.Macaroon
	for _, text := range r.Macaroons {
		m := new(macaroon.Macaroon)
		check(m.UnmarshalBinary(must(base64.RawURLEncoding.DecodeString(text))))
		macaroons = append(macaroons, m)
	}
	var answer any
	if r.RootKey != "" {
		answer = must(macaroons[0].VerifySignature(must(hex.DecodeString(r.RootKey)), macaroons[1:]))
	} else {
		answer = narrow(macaroons[0], r)
	}
	check(json.NewEncoder(os.Stdout).Encode(answer))
}
