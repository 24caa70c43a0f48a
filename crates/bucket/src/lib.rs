//! A bucket of S3, and blocking calls that wait out a server's absence. Internal to buildmend.

mod client;
mod failure;
pub mod outage;
pub mod runtime;

use std::io::{Read, Write};
use std::time::Duration;

use buildmend_model::Result;
use bytes::Bytes;
use camino::Utf8Path;
use failure::is_no_bucket;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{GetResult, ObjectStore, ObjectStoreExt, WriteMultipart};

use crate::outage::Outage;
use crate::runtime::wait;

/// S3 takes 10,000 parts, so this allows more than an input archive may unpack to.
const PART: u64 = 8 << 20;
const FIRST_ANSWER: Duration = Duration::from_secs(6);
const KEYS: &str = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

pub struct Bucket {
    s3: AmazonS3,
    folder: Path,
    /// `s3://BUCKET[/FOLDER]`.
    address: String,
    pub outage: Outage,
}

impl Bucket {
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Proves that the bucket is there, and can be written.
    pub fn check(&self) -> Result<()> {
        wait(self.promptly(self.s3.put(&self.path("probe"), "".into()))).map(drop)
    }

    /// For a request that sends little, so that its answer should begin at once.
    async fn promptly<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        match tokio::time::timeout(FIRST_ANSWER, request).await {
            Ok(result) => result.map_err(|error| self.failure(&error)),
            Err(_) => Err(self.silence("it does not answer")),
        }
    }

    pub async fn has(&self, key: &str) -> Result<bool> {
        match self.s3.head(&self.path(key)).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub async fn put_bytes(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.s3
            .put(&self.path(key), bytes.into())
            .await
            .map(drop)
            .map_err(|error| self.failure(&error))
    }

    /// The object appears whole or not at all.
    pub async fn put_file(&self, key: &str, file: &Utf8Path) -> Result<()> {
        let (path, mut file, failure) = (self.path(key), fs_err::File::open(file)?, |error| {
            self.failure(&error)
        });
        let mut next_part = || {
            let mut part = Vec::new();
            (&mut file).take(PART).read_to_end(&mut part).map(|_| part)
        };
        let mut part = next_part()?;
        if (part.len() as u64) < PART {
            return self.put_bytes(key, part.into()).await;
        }
        let upload = self.s3.put_multipart(&path).await.map_err(failure)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part.len());
        while !part.is_empty() {
            upload.wait_for_capacity(4).await.map_err(failure)?;
            upload.put(part.into());
            part = next_part()?;
        }
        upload.finish().await.map(drop).map_err(failure)
    }

    /// None if there is no such object.
    async fn get(&self, key: &str) -> Result<Option<GetResult>> {
        let request = async {
            match self.s3.get(&self.path(key)).await {
                Err(error @ object_store::Error::NotFound { .. }) if !is_no_bucket(&error) => {
                    Ok(None)
                }
                other => other.map(Some),
            }
        };
        self.promptly(request).await
    }

    pub async fn get_bytes(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(object) = self.get(key).await? else {
            return Ok(None);
        };
        object
            .bytes()
            .await
            .map(Some)
            .map_err(|error| self.failure(&error))
    }

    /// False if there is no such object.
    pub async fn get_file(&self, key: &str, file: &Utf8Path) -> Result<bool> {
        let Some(object) = self.get(key).await? else {
            return Ok(false);
        };
        let (mut chunks, mut file) = (object.into_stream(), fs_err::File::create(file)?);
        while let Some(chunk) = chunks
            .try_next()
            .await
            .map_err(|error| self.failure(&error))?
        {
            file.write_all(&chunk)?;
        }
        Ok(true)
    }

    pub async fn remove_folder(&self, key: &str) -> Result<()> {
        let paths = self
            .s3
            .list(Some(&self.path(key)))
            .map_ok(|object| object.location)
            .boxed();
        self.s3
            .delete_stream(paths)
            .try_for_each(async |_| Ok(()))
            .await
            .map_err(|error| self.failure(&error))
    }

    fn path(&self, key: &str) -> Path {
        self.folder.parts().chain(Path::from(key).parts()).collect()
    }
}
