//! Signs commits with an OpenSSH key, as `git -c gpg.format=ssh commit -S` does.
//!
//! `ssh-key` reads the key and writes the signature. The arithmetic is aws-lc's, which TLS already brings.

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair};
use num_bigint::BigUint;
use ssh_key::encoding::Encode;
use ssh_key::private::{KeypairData, RsaKeypair};
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, LineEnding, Mpint, PrivateKey, Signature, SshSig};

use crate::model::BadInput;

/// Holds the key itself. The same name with `_FILE` holds its path.
pub const SIGNING_KEY: &str = "RIGHTSIZER_SIGNING_KEY";
const NAMESPACE: &str = "git";

#[derive(Clone)]
pub struct SigningKey(PrivateKey);

impl SigningKey {
    /// An error says nothing of the text.
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let bad = |fault: &str| {
            BadInput(format!(
                "the key in {SIGNING_KEY}_FILE or {SIGNING_KEY} {fault}; make one with `ssh-keygen -t ed25519 -N ''`"
            ))
        };
        // A key that was pasted into a secret may have gained a byte order mark, indents or carriage returns.
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').trim().lines().map(str::trim).collect();
        if ssh_key::PublicKey::from_openssh(&lines.join("\n")).is_ok() {
            let message =
                format!("the key in {SIGNING_KEY}_FILE or {SIGNING_KEY} is a public key, not an OpenSSH private key");
            return Err(BadInput(format!("{message}; give the file without `.pub`")));
        }
        let key = PrivateKey::from_openssh(lines.join("\n")).map_err(|_| bad("is not an OpenSSH private key"))?;
        if key.is_encrypted() {
            return Err(bad("has a passphrase"));
        }
        let key = Self(key);
        key.sign("a trial")
            .map_err(|_| bad("is not an Ed25519 key, an ECDSA key, or an RSA key of 2048 to 8192 bits"))?;
        Ok(key)
    }

    /// As `ssh-keygen -l` and the forges show it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }

    /// The value of the header `gpgsig` for a commit with this content.
    pub(super) fn sign(&self, content: &str) -> Result<String> {
        let data = SshSig::signed_data(NAMESPACE, HashAlg::Sha512, content.as_bytes())?;
        let algorithm = match self.0.algorithm() {
            // An RSA key's own name stands for SHA-1, which git refuses.
            Algorithm::Rsa { .. } => Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
            other => other,
        };
        let signature = Signature::new(algorithm, self.raw_signature(&data).context("cannot sign the commit")?)?;
        let signed = SshSig::new(self.0.public_key().key_data().clone(), NAMESPACE, HashAlg::Sha512, signature)?;
        Ok(signed.to_pem(LineEnding::LF)?.trim_end().to_owned())
    }

    fn raw_signature(&self, data: &[u8]) -> Result<Vec<u8>> {
        match self.0.key_data() {
            KeypairData::Ed25519(pair) => {
                let pair = Ed25519KeyPair::from_seed_and_public_key(&pair.private.to_bytes(), &pair.public.0)?;
                Ok(pair.sign(data).as_ref().to_vec())
            }
            KeypairData::Ecdsa(pair) => {
                let algorithm = match pair.curve() {
                    EcdsaCurve::NistP256 => &signature::ECDSA_P256_SHA256_FIXED_SIGNING,
                    EcdsaCurve::NistP384 => &signature::ECDSA_P384_SHA384_FIXED_SIGNING,
                    EcdsaCurve::NistP521 => &signature::ECDSA_P521_SHA512_FIXED_SIGNING,
                };
                let (private, public) = (pair.private_key_bytes(), pair.public_key_bytes());
                let pair = EcdsaKeyPair::from_private_key_and_public_key(algorithm, private, public)?;
                let fixed = pair.sign(&SystemRandom::new(), data)?;
                // SSH writes each of the signature's two numbers with its length.
                let mut encoded = Vec::new();
                for number in fixed.as_ref().chunks(fixed.as_ref().len() / 2) {
                    Mpint::from_bytes(number)?.encode(&mut encoded)?;
                }
                Ok(encoded)
            }
            KeypairData::Rsa(pair) => {
                let pair = rsa_pair(pair)?;
                let mut signed = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA512, &SystemRandom::new(), data, &mut signed)?;
                Ok(signed)
            }
            _ => bail!("this kind of key is not supported"),
        }
    }
}

/// OpenSSH's format leaves out two numbers that aws-lc asks for.
fn rsa_pair(pair: &RsaKeypair) -> Result<rsa::KeyPair> {
    let (public, private) = (pair.public(), pair.private());
    let [n, e, d, p, q, inverse] = [public.n(), public.e(), private.d(), private.p(), private.q(), private.iqmp()]
        .map(|number| BigUint::from_bytes_be(number.as_bytes()));
    ensure!(p.bits() > 1 && q.bits() > 1, "the key is damaged");
    let exponent = |prime: &BigUint| (&d % (prime - 1u32)).to_bytes_be();
    Ok(rsa::KeyPair::from_components(&rsa::KeyPairComponents {
        public_key: rsa::PublicKeyComponents { n: n.to_bytes_be(), e: e.to_bytes_be() },
        d: d.to_bytes_be(),
        p: p.to_bytes_be(),
        q: q.to_bytes_be(),
        dP: exponent(&p),
        dQ: exponent(&q),
        qInv: inverse.to_bytes_be(),
    })?)
}
