# Any Linux base will do. `wardproof vendor base-image` builds this one with no network.
FROM wardproof-base:latest
COPY model.py /model/model.py
WORKDIR /model
CMD ["python3", "model.py"]
